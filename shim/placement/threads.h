/* How many cores are a rank's to use, where several ranks may be bound to the same ones. Pure. */
#ifndef GPUAFFINITY_THREADS_H
#define GPUAFFINITY_THREADS_H

#include "binding.h"

/* Fills the counts of `binding`, if a setting needs them. `launcher_cpus` is empty for a rank that
 * nobody bound. */
void threads_count(const struct locality *locality, const struct rank *rank,
                   const struct number_set *launcher_cpus, struct binding *binding);

#endif
