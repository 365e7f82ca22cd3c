/* How a plan loads the GPUs and cores of its node, and what would load them better. */
#ifndef GPUAFFINITY_PLAN_LOAD_H
#define GPUAFFINITY_PLAN_LOAD_H

#include "plan_data.h"

/* Adds the lines on idle and shared GPUs and cores, and on MPS. */
void plan_show_loads(struct text *text, const struct plan *plan);

#endif
