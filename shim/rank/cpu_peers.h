/* In a job of several programs, a section may leave one of them without GPUs. `policy = block`
 * counts the ranks that have one, so there a node's ranks must tell each other. */
#ifndef GPUAFFINITY_CPU_PEERS_H
#define GPUAFFINITY_CPU_PEERS_H

#include "config/settings.h"
#include "rank.h"

/* The world ranks on this node whose own settings say `cpu-ranks = all`. Only if the policy is
 * block and some section says that does it ask them, and wait up to two seconds. */
struct number_set cpu_peers_find(struct arena *arena, const struct settings *settings,
                                 const struct rank *rank);

#endif
