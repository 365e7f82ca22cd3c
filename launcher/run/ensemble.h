/* `gpuaffinity run --mps always COMMAND` for a command that is neither a launcher nor a rank:
 * one MPS daemon for everything that the command starts on this node, for as long as the command
 * lives. */
#ifndef GPUAFFINITY_ENSEMBLE_H
#define GPUAFFINITY_ENSEMBLE_H

#include "common/command.h"

/* Starts it if that is the case, and sets the variables. False, with a warning, if it fails. */
bool ensemble_start(const struct invocation *invocation, const struct process_names *names);

#endif
