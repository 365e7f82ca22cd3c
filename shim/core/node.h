/* What a node's ranks have in common. */
#ifndef GPUAFFINITY_NODE_H
#define GPUAFFINITY_NODE_H

#include "config.h"
#include "locality.h"

struct node {
    struct subject subject;
    struct config config;
    struct driver driver;
    struct set set;
    struct scheme scheme;
    struct locality locality;
};

/* Fills the set and the scheme, given the config and an opened driver. Starts the driver where only
 * that can list the GPUs, unless the rank is CPU-only. Fails through the notes. */
bool node_find_gpus(struct node *node, const char *inherited, const struct rank *rank,
                    unsigned nvml_extras, struct notes *notes);

/* Warns that the setting `key` has no effect. */
void node_warn_no_locality(const struct node *node, enum key key, const char *problem,
                           struct notes *notes);

/* This node's topology if a setting needs it, else NULL. Failing to load it is a warning. */
const struct topology *node_load_topology(const struct node *node, const char *library_directory,
                                          bool wants_nics, struct notes *notes);

#endif
