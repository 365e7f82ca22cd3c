/* The policies: from a rank's numbers to the groups of GPUs that it may take, and the method by
 * which it gets one. Pure, so that the library, `run` and `plan` give the same answers. */
#ifndef GPUAFFINITY_POLICY_H
#define GPUAFFINITY_POLICY_H

#include "gpu_groups.h"

struct candidate {
    int group;    /* a position in groups->items */
    int distance; /* from the rank's cores; 0 for all but `nearest` */
};

struct policy_choice {
    enum policy policy;           /* the one in force for this rank */
    struct candidate *candidates; /* best first; several only if the policy needs a claim */
    int count;                    /* 0 for a rank with no GPU */
    bool is_cpu_rank;             /* named in cpu-ranks */
    bool is_cpu_only;             /* that, or `none` in a map */
    int gpu_ranks;                /* the node's ranks outside cpu-ranks, or UNKNOWN */
};

/* `distances` has a number for each of the groups's groups, or is NULL if all are equally near. */
struct policy_choice policy_apply(struct arena *arena, const struct gpu_groups *groups,
                                  const struct rank *rank, const int *distances);

/* What `method` comes to. Warns if `mask` was asked for and cannot be had. */
enum method policy_method(struct arena *arena, const struct settings *settings,
                          const struct gpu_set *set, const struct gpu_groups *groups,
                          const struct rank *rank, struct diagnostics *diagnostics);

#endif
