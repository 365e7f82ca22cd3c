/* The MPS daemon that gpuaffinity starts for the rank that we are in. */
#ifndef GPUAFFINITY_OWN_DAEMON_H
#define GPUAFFINITY_OWN_DAEMON_H

#include "decision_data.h"

/* The start_daemon of choice.h, for a struct decision, whose mps_directory it sets. */
bool own_daemon_start(void *data, const struct placement *placement, int most_clients,
                      struct diagnostics *failure);

/* Warns if the program has replaced the list that the daemon serves. */
void own_daemon_give_way(struct decision *decision);

/* Whether the pipe directory in the environment is one that gpuaffinity set. */
bool own_daemon_is_named(const struct decision *decision);

#endif
