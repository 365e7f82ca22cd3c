/* gpuaffinity selftest: proves on this node that ranks get their GPUs, and reach each other's. */
#ifndef GPUAFFINITY_SELFTEST_H
#define GPUAFFINITY_SELFTEST_H

#include "common/command.h"

int command_selftest(const struct invocation *invocation);

#endif
