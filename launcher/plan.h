/* What each rank of one node would get, on an empty node with ranks arriving in order. */
#ifndef GPUAFFINITY_PLAN_H
#define GPUAFFINITY_PLAN_H

#include "core/report.h"

struct planned_rank {
    struct placement placement;
    struct number_set launcher_cpus;
    struct diagnostics diagnostics; /* its own, without the node's */
};

struct plan {
    struct node node;
    struct diagnostics diagnostics;
    struct planned_rank *ranks;
    int rank_count;
};

/* The plan for people: settings, a row per rank, idle and shared GPUs, diagnostics and the drawing.
 */
void plan_show(struct text *text, const struct plan *plan);

#endif
