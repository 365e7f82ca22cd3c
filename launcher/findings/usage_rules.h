/* Judges one job's ranks on one host by their `end` lines, over all of its launches. Their
 * shares must have been worked out. Pure. */
#ifndef GPUAFFINITY_USAGE_RULES_H
#define GPUAFFINITY_USAGE_RULES_H

#include "finding.h"
#include "record_list.h"

/* `room-left` is left out unless `may_add_ranks`. */
struct findings usage_judge(struct arena *arena, struct record_list ranks, bool may_add_ranks);

/* A rank's use of a GPU. All NULL for none. */
struct rank_use {
    const struct record *rank;
    const struct record_use *use;
};
/* Of a launch on all its hosts: `uneven` or `barely-used`, or else FINDING_COUNT. */
enum finding usage_judge_load(struct records launch, struct rank_use *busiest);

#endif
