/* Judges one job's ranks on one host by their `end` lines, over all of its launches. Their
 * GPU-seconds must have been worked out. Pure. */
#ifndef GPUAFFINITY_USAGE_RULES_H
#define GPUAFFINITY_USAGE_RULES_H

#include "finding.h"
#include "intervals.h"

/* `intervals` are those of the ranks. `room-left` is left out unless `may_add_ranks`. */
struct findings usage_judge(struct arena *arena, struct record_list ranks,
                            struct intervals intervals, bool may_add_ranks);

/* Least first. A job under a minute may be idle only because it is still starting. */
enum work_seen { WORK_NOT_SEEN, WORK_TOO_SHORT, WORK_SEEN };
/* Of the GPU that showed least. */
enum work_seen usage_judge_work(struct intervals intervals);

/* A rank's use of a GPU. All NULL for none. */
struct rank_use {
    const struct record *rank;
    const struct record_use *use;
};
/* Of a launch on all its hosts: `uneven` or `barely-used`, or else FINDING_COUNT. */
enum finding usage_judge_load(struct records launch, struct rank_use *busiest);

#endif
