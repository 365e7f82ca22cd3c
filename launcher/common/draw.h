/* A node as a tree for the terminal: sockets, NUMA nodes, and their cores, GPUs, cards
 * and ranks. */
#ifndef GPUAFFINITY_DRAW_H
#define GPUAFFINITY_DRAW_H

#include "gpu/topology.h"
#include "util/text.h"

struct drawn_rank {
    struct gpu_group group;
    struct number_set cpus; /* empty if it is not bound */
};

/* `ranks` is indexed by local rank, and may be empty. */
void draw_node(struct text *text, const struct topology *topology, const struct gpu_list *gpus,
               const struct drawn_rank *ranks, int rank_count);

#endif
