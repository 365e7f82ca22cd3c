/* Judges one node of one launch from its ranks' records: how its GPUs are loaded, what is wrong,
 * and in which program. What a setting asks for on purpose is not wrong. Pure. */
#ifndef GPUAFFINITY_RULES_H
#define GPUAFFINITY_RULES_H

#include "finding.h"

struct gpu_tally {
    struct record_gpu gpu;
    int ranks, ranks_without_mps;
};

struct node_findings {
    struct gpu_tally *used; /* by index */
    int used_count, idle_count;
    bool is_shared; /* some GPU is, by ranks of one launch */
    fact_set facts; /* of any rank that has a GPU */
    struct findings findings;
};

/* `node` holds one record at least, and must outlive the result. */
struct node_findings rules_judge(struct arena *arena, struct records node);

/* The tally of this GPU, or NULL if no rank uses it. */
const struct gpu_tally *rules_tally(const struct node_findings *judged, unsigned identity);

#endif
