/* What each rank of one node would get, on an empty node with ranks arriving in order. */
#ifndef GPUAFFINITY_PLAN_DATA_H
#define GPUAFFINITY_PLAN_DATA_H

#include "core/report.h"
#include "findings/rules.h"

/* One program of the job, with the settings that its ranks would find. */
struct plan_part {
    struct node node;
    struct diagnostics diagnostics; /* which all its ranks have */
    int first_rank, rank_count;
};

struct planned_rank {
    const struct plan_part *part;
    struct placement placement;
    struct number_set launcher_cpus;
    struct diagnostics diagnostics; /* its own, without the part's */
};

struct plan {
    struct plan_part *parts;
    struct planned_rank *ranks;
    int part_count, rank_count;
    bool is_separate_run; /* its one rank has no launcher, and stands for all runs of an ensemble */
    struct node_findings judged; /* on the ranks that are placed */
};

static inline bool plan_leaves_alone(const struct plan_part *part)
{
    return part->node.config.settings.of[KEY_ENABLE].word != ENABLE_YES;
}

/* Empty if nobody binds the rank. */
static inline struct number_set plan_cpus_of(const struct planned_rank *rank)
{
    return placement_cpus(&rank->placement, rank->launcher_cpus);
}

#endif
