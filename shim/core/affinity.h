/* Telling the kernel where this process runs and allocates. Failures are warnings. */
#ifndef GPUAFFINITY_AFFINITY_H
#define GPUAFFINITY_AFFINITY_H

#include "config/settings.h"
#include "util/number_set.h"

/* The CPUs that the main thread may run on. */
struct number_set affinity_get(struct arena *arena);

/* How many an unbound process has on this node, or in this container. */
int affinity_count_on_node(struct arena *arena);

/* Moves every thread. */
bool affinity_set(struct arena *arena, const struct number_set *cpus,
                  struct diagnostics *diagnostics);

/* Applies to the calling thread and those that it starts: the kernel offers no more. */
bool affinity_set_memory(struct arena *arena, const struct number_set *nodes,
                         enum memory_policy policy, struct diagnostics *diagnostics);

#endif
