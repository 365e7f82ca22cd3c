/* The setting `threads`: tells the OpenMP runtime how many threads to start, and where. */
#ifndef GPUAFFINITY_OPENMP_H
#define GPUAFFINITY_OPENMP_H

#include "decision_data.h"

/* Whether variables have told the runtime to bind its threads. */
bool openmp_has_fixed_places(void);

/* Adds the variables. If the runtime has read them already, it warns, and takes the threads out of
 * the placement. */
void openmp_set_threads(struct decision *decision, struct env_changes *changes);

#endif
