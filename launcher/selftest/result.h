/* Turns what a node's ranks measured into findings. Pure but for the variables that cures name. */
#ifndef GPUAFFINITY_RESULT_H
#define GPUAFFINITY_RESULT_H

#include "findings/finding.h"
#include "node_test.h"

struct node_test_result {
    struct findings findings;
    struct string_list details[FINDING_COUNT]; /* the ranks or pairs that show each */
};

/* Also marks the slow links. `record` says where cures go. */
struct node_test_result node_test_judge(struct arena *arena, struct node_test *test,
                                        const struct record *record);

#endif
