/* The plan for people: settings, a row per rank, exports, idle and shared GPUs and cores, notes
 * and the drawing. */
#ifndef GPUAFFINITY_PLAN_SHOW_H
#define GPUAFFINITY_PLAN_SHOW_H

#include "plan_data.h"

void plan_show(struct text *text, const struct plan *plan);

#endif
