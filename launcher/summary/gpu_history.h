/* What one GPU did over time, pieced together from lines that each tell only their sums. Pure. */
#ifndef GPUAFFINITY_GPU_HISTORY_H
#define GPUAFFINITY_GPU_HISTORY_H

#include "findings/stays.h"

/* Sums up to a moment. Between two marks they grow evenly. */
struct mark {
    double time, sums[SECONDS_KINDS];
};

struct gpu_history {
    struct mark *marks; /* by time */
    size_t count;
};

/* From the stays on one GPU, in the order of stays_of. SECONDS_UNUSED stays 0. */
struct gpu_history gpu_history_of(struct arena *arena, struct stays stays);

/* The sums at any moment. */
struct mark gpu_history_at(struct gpu_history history, double time);

#endif
