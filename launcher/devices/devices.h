/* gpuaffinity devices: lists this node's GPUs. */
#ifndef GPUAFFINITY_DEVICES_H
#define GPUAFFINITY_DEVICES_H

#include "common/command.h"

/* Returns the exit status. */
int command_devices(const struct invocation *invocation);

#endif
