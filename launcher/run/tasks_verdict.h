/* With `usage`, all that one `run` starts ends in one verdict. helper/task_runner.h is the other
 * side. */
#ifndef GPUAFFINITY_TASKS_VERDICT_H
#define GPUAFFINITY_TASKS_VERDICT_H

#include "core/decision_data.h"

/* Starts the sampler that gives it, and sets the variable by which the tasks find that. It does
 * nothing if no verdict is wanted, or a `run` above has arranged one. */
void tasks_verdict_arrange(struct arena *arena, const struct decision *decision);

#endif
