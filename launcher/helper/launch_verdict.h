/* What ends a launch with `usage`: its summary if it ran on this node alone, or else how to get
 * that. */
#ifndef GPUAFFINITY_LAUNCH_VERDICT_H
#define GPUAFFINITY_LAUNCH_VERDICT_H

#include "end_line.h"

/* Starts as {0}. */
struct launch_verdict {
    struct arena arena;
    struct string_list lines;
    bool has_first_rank;
    long long given_early_ms; /* when a rank that failed took it; 0 if none has */
};

/* Keeps a rank's last line. */
void launch_verdict_add(struct launch_verdict *verdict, const struct sampled_rank *rank);

/* The text for the standard error of a rank that is the last to leave, or has failed. `running` has
 * the lines of the others, as they would be now. It is empty while ranks have yet to come. */
const char *launch_verdict_take(struct arena *arena, struct launch_verdict *verdict,
                                const struct sampled_rank *leaving, struct string_list running);

/* For a task runner that has ended: the verdict on the kept lines. */
const char *launch_verdict_of_tasks(struct arena *arena, const struct launch_verdict *verdict);

#endif
