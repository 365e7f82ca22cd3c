/* Deals out a node's network cards: to each rank the nearest of the best kind, and equals in
 * turn. Pure. */
#ifndef GPUAFFINITY_CARDS_H
#define GPUAFFINITY_CARDS_H

#include "gpu/topology.h"

/* For each rank that is expected: the positions in topology->nics of its GPUs' cards, each once,
 * with the first GPU's first. */
struct number_set *cards_for_gpus(struct arena *arena, const struct topology *topology,
                                  const struct gpu_group *rank_groups, int count);

/* For a rank with no GPU, on these cores. `turn` spreads such ranks over equal cards. */
const struct pci_device *cards_for_cores(struct arena *arena, const struct topology *topology,
                                         const struct number_set *cores, int turn);

#endif
