/* Deals each second of each GPU out once, so that sums over any ranks are true. docs/usage.md has
 * the rules. */
#ifndef GPUAFFINITY_GPU_SECONDS_H
#define GPUAFFINITY_GPU_SECONDS_H

#include "findings/record.h"

/* Fills in the GPU-seconds of all `end` lines in the result of jobs_sort. */
void gpu_seconds_work_out(struct records all);

#endif
