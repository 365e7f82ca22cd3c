/* Makes a placement true for this process: binds it, and sets CUDA_VISIBLE_DEVICES and the other
 * variables. What the kernel refuses is a warning. */
#ifndef GPUAFFINITY_APPLY_H
#define GPUAFFINITY_APPLY_H

#include "decision_data.h"

/* Binds CPUs and memory, fills decision->state, and publishes all variables at once. What cannot
 * be applied is taken out of the placement, so that the report stays true. */
void apply_placement(struct decision *decision);

/* For a program that has replaced our list before the driver read it: takes back the variables that
 * only made sense with ours. */
void apply_give_way(struct decision *decision);

/* For a process that is left alone: gives back the set that `run` or an outer rank narrowed. */
void apply_nothing(struct decision *decision);

#endif
