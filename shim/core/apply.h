/* The last step of a commit: making the outcome true for this process. */
#ifndef GPUAFFINITY_APPLY_H
#define GPUAFFINITY_APPLY_H

#include "decision.h"

/* Binds CPUs and memory, fills decision->marker, and publishes all variables at once. What cannot
 * be applied is taken out of the outcome, so that the report stays true. */
void apply_outcome(struct decision *decision);

/* For a process that is left alone: gives back the set that `run` or an outer rank narrowed. */
void apply_nothing(struct decision *decision);

#endif
