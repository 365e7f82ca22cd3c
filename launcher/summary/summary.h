/* gpuaffinity summary: reads reports, and says what went wrong. */
#ifndef GPUAFFINITY_SUMMARY_H
#define GPUAFFINITY_SUMMARY_H

#include "common/command.h"

/* Returns the exit status. */
int command_summary(const struct invocation *invocation);

#endif
