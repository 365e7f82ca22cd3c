/* Which of a host's GPUs the scheduler's jobs held. A report tells how many its job was given, but
 * names only those of its own rank. Pure. */
#ifndef GPUAFFINITY_HOLDINGS_H
#define GPUAFFINITY_HOLDINGS_H

#include "findings/intervals.h"

/* A scheduler's job on one host, with all its steps, in one attempt. */
struct allocation {
    struct record_list ranks;
    struct extent extent;
    double unused_seconds; /* for the caller to fill in */
};

struct held_gpu {
    unsigned long long gpu; /* a record_identity, or a larger number for one that no line names */
    struct allocation *allocation;
    bool is_unmeasured; /* a rank with no `end` line had it */
};

struct holdings {
    struct allocation *allocations;
    struct held_gpu *items; /* by GPU */
    size_t allocation_count, count;
};

/* Jobs with no `end` line are left out. `intervals` are the host's. */
struct holdings holdings_of(struct arena *arena, struct record_list host,
                            struct intervals intervals);

#endif
