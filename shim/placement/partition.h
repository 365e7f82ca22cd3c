/* Divides a node's cores and network cards among its ranks. Pure. `shares` has an entry for each
 * rank that is expected: its GPUs, or none for a CPU-only rank. */
#ifndef GPUAFFINITY_PARTITION_H
#define GPUAFFINITY_PARTITION_H

#include "gpu/topology.h"

/* For each share, the places of its cores: whole cores from topology_span, which no two shares
 * share where those suffice. */
struct number_set *partition_cores(struct arena *arena, const struct topology *topology,
                                   const struct gpu_group *shares, int count);

/* For each share, its card, or NULL if it has no GPU or the node no card. */
const struct pci_device **partition_nics(struct arena *arena, const struct topology *topology,
                                         const struct gpu_group *shares, int count);

#endif
