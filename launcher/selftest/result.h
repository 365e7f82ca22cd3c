/* Turns what a node's ranks measured into findings. Pure but for the variables that cures name. */
#ifndef GPUAFFINITY_RESULT_H
#define GPUAFFINITY_RESULT_H

#include "findings/finding.h"
#include "trial.h"

struct trial_result {
    struct findings findings;
    struct string_list details[FINDING_COUNT]; /* the ranks or pairs that show each */
};

/* Also marks the slow links. `record` says where cures go. */
struct trial_result trial_judge(struct arena *arena, struct trial *trial,
                                const struct record *record);

#endif
