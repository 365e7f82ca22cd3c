/* Gets a placed rank the MPS daemon that the setting `mps` asks for. Whatever goes wrong is one
 * warning for the node, and the rank goes on without. */
#ifndef GPUAFFINITY_MPS_CHOICE_H
#define GPUAFFINITY_MPS_CHOICE_H

#include "decision_data.h"

/* Sets decision->mps. With a daemon of ours it also sets mps_directory, and makes the placement's
 * list name GPUs by UUID. */
void mps_choose(struct decision *decision);

/* After that: the percentage that `mps-share` comes to, or UNKNOWN where it can have no effect. */
int mps_share_of(struct arena *arena, const struct decision *decision);

/* Warns if the program has replaced the list that our daemon serves. */
void mps_give_way(struct decision *decision);

/* Whether the pipe directory in the environment is one that gpuaffinity set. */
bool mps_variable_is_ours(const struct decision *decision);

/* The warning for `failure`, which is then freed. */
void mps_warn(struct arena *arena, const struct settings *settings, struct diagnostics *failure,
              struct diagnostics *diagnostics);

#endif
