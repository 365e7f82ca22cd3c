/* Telling the kernel where this process runs and allocates. Failures are warnings. */
#ifndef GPUAFFINITY_AFFINITY_H
#define GPUAFFINITY_AFFINITY_H

#include "util/diagnostics.h"
#include "util/number_set.h"

/* The CPUs that the main thread may run on. */
struct number_set affinity_get(struct arena *arena);

/* Moves every thread. */
bool affinity_set(struct arena *arena, const struct number_set *cpus,
                  struct diagnostics *diagnostics);

/* Applies to the calling thread and those that it starts: the kernel offers no more. */
bool affinity_prefer_memory(struct arena *arena, const struct number_set *nodes,
                            struct diagnostics *diagnostics);

#endif
