/* What a node's ranks have in common. core/survey.h fills it in. */
#ifndef GPUAFFINITY_NODE_H
#define GPUAFFINITY_NODE_H

#include "binding.h"
#include "config/config.h"

struct node {
    struct process_names names;
    const char *job, *launch, *ensemble, *user; /* NULL unless a report or an export needs them */
    const char *task_runner; /* a name for the `run` that an ensemble came from, likewise */
    const char *account;     /* the scheduler's, likewise */
    int attempt;             /* of the scheduler's job, from 1; or 0 */
    struct config config;
    struct driver driver;
    struct gpu_set set;
    struct gpu_groups groups;
    const char *limit; /* a list within the set that the rank must not leave, or NULL */
    const struct topology *topology; /* NULL if nothing needed it, or it did not load */
    struct locality locality;
};

#endif
