/* Who was on which of a host's GPUs, and when. Pure. */
#ifndef GPUAFFINITY_STAYS_H
#define GPUAFFINITY_STAYS_H

#include "record_list.h"

/* In seconds since RECORD_EPOCH. */
struct interval {
    double from, to;
};

/* A rank's time on one GPU. With no `end` line that may be any time, on any GPU that it was given.
 */
struct stay {
    unsigned identity;
    double from, to;
    const struct record *rank;
    const struct record_use *use; /* NULL with no `end` line */
};

struct stays {
    struct stay *items;
    size_t count;
};

/* By GPU, then by start. Of those that start together, the longest comes first. */
struct stays stays_of(struct arena *arena, struct record_list ranks);

/* Those on the GPU that `rest` starts with, which then moves past them. */
struct stays stays_next_gpu(struct stays *rest);

/* From the first start to the last end that the ranks' lines tell. Both are 0 if none does. */
struct interval stays_extent(struct record_list ranks);

#endif
