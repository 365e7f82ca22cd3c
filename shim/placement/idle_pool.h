/* A pool's workers keep their places until the pool ends, which it cannot while one of them waits.
 * This tells that from a pool that works. */
#ifndef GPUAFFINITY_IDLE_POOL_H
#define GPUAFFINITY_IDLE_POOL_H

#include "place_search.h"

/* Starts as {0}. */
struct idle_watch {
    long long next_ms, since_ms;
    long long ticks; /* the CPU time of the holders, at since_ms */
    int gpu;         /* the candidate that is being watched */
};

/* Call it often. True once the request's siblings alone hold one of its GPUs, and for 5 s neither
 * that nor their CPUs have worked. `parent` is the pool's. */
bool idle_pool_blocks(struct idle_watch *watch, const struct search *search, int parent);

#endif
