/* Telling the kernel where this process runs and allocates. Failures are warnings. */
#ifndef GPUAFFINITY_AFFINITY_H
#define GPUAFFINITY_AFFINITY_H

#include "notes.h"
#include "numbers.h"

/* The CPUs that the main thread may run on. */
struct numbers affinity_get(struct arena *arena);

/* Moves every thread. */
bool affinity_set(const struct numbers *cpus, struct notes *notes);

/* Applies to the calling thread and those that it starts: the kernel offers no more. */
bool affinity_prefer_memory(const struct numbers *nodes, struct notes *notes);

#endif
