/* gpuaffinity plan: shows what each rank of a node would get. */
#ifndef GPUAFFINITY_PLAN_H
#define GPUAFFINITY_PLAN_H

#include "common/command.h"

/* Returns the exit status. */
int command_plan(const struct invocation *invocation);

#endif
