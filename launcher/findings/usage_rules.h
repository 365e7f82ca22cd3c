/* Judges one job's ranks on one host by their `end` lines, over all of its launches. Pure. */
#ifndef GPUAFFINITY_USAGE_RULES_H
#define GPUAFFINITY_USAGE_RULES_H

#include "finding.h"
#include "record_list.h"

/* Under a scheduler a job holds all the GPUs that it was given, and otherwise those that it uses.
 */
struct gpu_counts {
    int held, used;
};
struct gpu_counts usage_count_gpus(struct record_list ranks);

struct findings usage_judge(struct arena *arena, struct record_list ranks);

#endif
