/* Finds out what a node offers a job: opens the driver, lists the GPUs, groups them as the settings
 * say, and loads the topology. The library, `plan`, `devices` and `doctor` all ask here. */
#ifndef GPUAFFINITY_SURVEY_H
#define GPUAFFINITY_SURVEY_H

#include "placement/node.h"

struct survey {
    const char *visible; /* the CUDA_VISIBLE_DEVICES to start from, or NULL */
    const struct rank *rank;
    const char *library_directory;
    unsigned nvml_extras;
    struct number_set cpu_peers; /* world ranks that get no GPU by settings of their own */
    bool keeps_whole_list;       /* someone chose these GPUs for this very rank */
    bool ignores_mps; /* the daemon that the variables name is ours, and says nothing of the set */
    bool spares_driver;    /* the driver must not start in this process */
    bool is_for_all_ranks; /* list the GPUs even if `rank` gets none */
    bool only_lists;       /* list the whole node, and bind nothing */
    bool wants_topology;   /* even where no setting needs it */
    /* A node other than this one, for `plan`. The topology may be NULL. */
    const struct gpu_list *other_gpus;
    const struct topology *other_topology;
};

/* Fills `node`, whose names and config are set. Starts the driver where only that can list the
 * GPUs. A setting that the node cannot meet is an error in the diagnostics. */
void survey_node(struct arena *arena, struct node *node, const struct survey *survey,
                 struct diagnostics *diagnostics);

/* For a process that chooses its own GPUs, after it has: lists what its present list shows. It
 * starts no driver, says nothing, and spares NVML's start-up time where the driver can tell. */
void survey_as_observer(struct arena *arena, struct node *node, const char *library_directory,
                        bool driver_is_started);

#endif
