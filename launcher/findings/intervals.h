/* Who was on which of a host's GPUs, and when. Pure. */
#ifndef GPUAFFINITY_INTERVALS_H
#define GPUAFFINITY_INTERVALS_H

#include "record_list.h"

/* In seconds since RECORD_EPOCH. */
struct extent {
    double from, to;
};

/* A rank's time on one GPU. With no `end` line that may be any time, on any GPU that it was given.
 */
struct interval {
    unsigned identity;
    double from, to;
    const struct record *rank;
    const struct record_use *use; /* NULL with no `end` line */
};

struct intervals {
    struct interval *items;
    size_t count;
};

/* By GPU, then by start. Of those that start together, the longest comes first. */
struct intervals intervals_of(struct arena *arena, struct record_list ranks);

/* Those on the GPU that `rest` starts with, which then moves past them. */
struct intervals intervals_next_gpu(struct intervals *rest);

/* From the first start to the last end that the ranks' lines tell. Both are 0 if none does. */
struct extent intervals_extent(struct record_list ranks);

#endif
