/* Divides a node's cores among its ranks. Pure. `rank_groups` has an entry for each
 * rank that is expected: its GPUs, or none for a CPU-only rank. */
#ifndef GPUAFFINITY_PARTITION_H
#define GPUAFFINITY_PARTITION_H

#include "gpu/topology.h"

/* For each rank, the positions of its cores: whole cores from topology_span, which no two ranks
 * have in common where those suffice. */
struct number_set *partition_cores(struct arena *arena, const struct topology *topology,
                                   const struct gpu_group *rank_groups, int count);

/* The same, but the ranks of a socket also take all of its cores that would be left over, those
 * with the fewest first. None shares a core while its socket has enough. */
struct number_set *partition_cores_filling(struct arena *arena, const struct topology *topology,
                                           const struct gpu_group *rank_groups, int count);

/* Each gets all cores of the NUMA nodes nearest to its GPUs. Those with no GPU join the others in
 * turn. */
struct number_set *partition_numa_nodes(struct arena *arena, const struct topology *topology,
                                        const struct gpu_group *rank_groups, int count);

#endif
