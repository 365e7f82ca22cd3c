/* Dividing a node's cores and network cards among its ranks. Pure. A seat is the group of GPUs that
 * one rank has, and is empty for a CPU-only rank. */
#ifndef GPUAFFINITY_SHARE_H
#define GPUAFFINITY_SHARE_H

#include "topology.h"

/* For each seat, the places of its cores: whole cores from topology_span, which no two seats share
 * where those suffice. */
struct numbers *share_cores(struct arena *arena, const struct topology *topology,
                            const struct group *seats, int count);

/* For each seat, its card, or NULL if it has no GPU or the node no card. */
const struct pci_device **share_nics(struct arena *arena, const struct topology *topology,
                                     const struct group *seats, int count);

#endif
