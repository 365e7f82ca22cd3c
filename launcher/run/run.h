/* gpuaffinity run: sets the environment up, places a rank, and becomes the command. */
#ifndef GPUAFFINITY_RUN_H
#define GPUAFFINITY_RUN_H

#include "common/command.h"

/* Returns the exit status. */
int command_run(const struct invocation *invocation);

#endif
