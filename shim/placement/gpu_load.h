/* The one way to rank GPUs by load and compute mode, for ranks that claim and for the queue. Pure.
 */
#ifndef GPUAFFINITY_GPU_LOAD_H
#define GPUAFFINITY_GPU_LOAD_H

#include <stdbool.h>

struct gpu_use {
    int claims;
    int cap;           /* the lowest `max-per-gpu` among their holders, or 0 */
    bool has_process;  /* with a context, whether or not it has a claim */
    bool is_exclusive; /* by its compute mode */
};

/* Of a group of GPUs, at its worst. Starts as {0}. */
struct gpu_load {
    int claims;
    int all_claims;    /* on all its GPUs together */
    bool has_stranger; /* a process on a GPU that has no claim */
    bool is_full;      /* by its holders' limit */
    bool is_blocked;   /* exclusive and taken, so that a context would fail */
};

void gpu_load_add(struct gpu_load *load, struct gpu_use use, bool under_mps);
bool gpu_load_is_lighter(struct gpu_load a, struct gpu_load b);

#endif
