/* Walks up the process tree, to find out which process set a variable or started a rank. */
#ifndef GPUAFFINITY_ANCESTOR_H
#define GPUAFFINITY_ANCESTOR_H

#include "util/procfs.h"

/* Start with ancestor_start. */
struct ancestor {
    struct process_status status;
    int depth;
};

/* Stands at the child of `parent`, so that the first step leads there. */
struct ancestor ancestor_start(int parent);

/* Moves one step up. False at the top, or where /proc hides the process. */
bool ancestor_next(struct arena *arena, struct ancestor *ancestor);

/* Whether `pid` is `root`, or descends from it. */
bool ancestor_leads_to(struct arena *arena, int pid, int root);

/* Whether an ancestor's environment is known to lack the value that this process has. */
bool ancestor_lacks(const struct string_list *environment, const char *variable);

#endif
