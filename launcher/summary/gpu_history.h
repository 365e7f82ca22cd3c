/* What one GPU did over time, pieced together from lines that each tell only their sums. Pure. */
#ifndef GPUAFFINITY_GPU_HISTORY_H
#define GPUAFFINITY_GPU_HISTORY_H

#include "findings/intervals.h"

/* Sums up to a moment. Between two marks they grow evenly. */
struct mark {
    double time, sums[SECONDS_KINDS];
};

struct gpu_history {
    struct mark *marks; /* by time */
    size_t count;
};

/* From the intervals on one GPU, in the order of intervals_of. SECONDS_UNUSED is left 0. */
struct gpu_history gpu_history_of(struct arena *arena, struct intervals intervals);

/* The sums at any moment. */
struct mark gpu_history_at(struct gpu_history history, double time);

#endif
