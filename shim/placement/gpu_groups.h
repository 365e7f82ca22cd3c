/* Divides a job's GPUs into the groups that ranks get, one group a rank: the entries of `map`, or
 * runs of `gpus-per-rank`. The settings and the set of GPUs go in. A setting that asks for GPUs
 * which are not there is an error, or is skipped if it is the site's. Pure. */
#ifndef GPUAFFINITY_GPU_GROUPS_H
#define GPUAFFINITY_GPU_GROUPS_H

#include "config/settings.h"
#include "gpu/gpu_set.h"
#include "rank/list_sharing.h"

struct gpu_groups {
    enum policy policy;
    struct gpu_group usable; /* the set, narrowed by `devices` */
    struct gpu_group
        *items; /* the map's entries, where `none` is empty; or the usable GPUs, cut up */
    int count;
    struct number_set cpu_ranks;
    int last_cpu_ranks;
    bool all_are_cpu_ranks;
    enum list_sharing sharing;
    struct gpu_group
        visible; /* the usable GPUs as `select` shows them: in the map's order, if there is one */
    const char *visible_list;  /* the same for CUDA_VISIBLE_DEVICES */
    bool orders_by_local_rank; /* `select` may reorder that to put a rank's GPU at its local rank */
};

/* With an empty set nothing is checked, and a map's entries hold NULL for their GPUs. Otherwise it
 * fails through the diagnostics on a setting that the set or the rank's launcher cannot meet. */
bool gpu_groups_build(struct arena *arena, struct gpu_groups *groups,
                      const struct settings *settings, const struct gpu_set *set,
                      const struct rank *rank, enum list_sharing sharing,
                      struct diagnostics *diagnostics);

/* Counts these world ranks as if `cpu-ranks` named them too. */
void gpu_groups_add_cpu_ranks(struct arena *arena, struct gpu_groups *groups,
                              struct number_set ranks);

#endif
