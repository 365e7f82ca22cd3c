/* Deals each second of each GPU out once, so that sums over any ranks are true. docs/usage.md has
 * the rules. */
#ifndef GPUAFFINITY_SHARES_H
#define GPUAFFINITY_SHARES_H

#include "findings/record.h"

/* Fills in the shares of all `end` lines in the result of jobs_sort. */
void shares_work_out(struct records all);

#endif
