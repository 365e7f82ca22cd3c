/* The text of --help. */
#ifndef GPUAFFINITY_HELP_H
#define GPUAFFINITY_HELP_H

#include "common/command.h"

/* For the invocation's subcommand, or with COMMAND_COUNT the overview. */
struct text help_text(const struct invocation *invocation);

#endif
