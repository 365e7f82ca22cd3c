/* Tells how many of a node's ranks use one rank's GPUs, from what that rank alone can know.
 * Pure. */
#ifndef GPUAFFINITY_SHARING_H
#define GPUAFFINITY_SHARING_H

#include "placement.h"

/* The number of ranks on the busiest of the rank's GPUs, itself included; 0 if it has none. UNKNOWN
 * where others may come to share them. */
int sharing_count(struct arena *arena, const struct node *node, const struct placement *placement);

/* How many of the node's ranks one GPU gets when they are spread evenly. 0 if the rank has no peers
 * or sees one GPU, or if its device 0 is none of those that the job is to use. */
int sharing_fair_load(const struct node *node, const struct placement *placement);

/* Whether this is one of the separate runs that claim GPUs, which make an ensemble. */
bool sharing_is_separate_run(const struct settings *settings, const struct rank *rank);

/* Whether the programs that such a run starts get places of their own. */
bool sharing_spreads_tasks(const struct settings *settings);

/* The percentage that `mps-share` gives a rank with that count, or 0 for none. `runs` is as in
 * struct held_claim. */
int sharing_mps_share(const struct settings *settings, int count, int runs);

/* Whether the setting `mps` asks for a daemon for a rank with that count. */
bool sharing_wants_mps(const struct node *node, const struct placement *placement, int count);

#endif
