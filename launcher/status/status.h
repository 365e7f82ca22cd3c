/* `gpuaffinity status`. */
#ifndef GPUAFFINITY_STATUS_H
#define GPUAFFINITY_STATUS_H

#include "common/command.h"

int command_status(const struct invocation *invocation);

#endif
