/* gpuaffinity tune: runs the user's job in several ways, and names the fastest. */
#ifndef GPUAFFINITY_TUNE_H
#define GPUAFFINITY_TUNE_H

#include "common/command.h"

int command_tune(const struct invocation *invocation);

#endif
