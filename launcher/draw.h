/* A node as a tree for the terminal: sockets, NUMA nodes, and their cores, GPUs, cards and ranks.
 */
#ifndef GPUAFFINITY_DRAW_H
#define GPUAFFINITY_DRAW_H

#include "core/text.h"
#include "core/topology.h"

struct drawn_rank {
    struct group group;
    struct numbers cpus; /* empty if it is not bound */
};

/* `ranks` is indexed by local rank, and may be empty. */
void draw_node(struct text *text, const struct topology *topology, const struct gpus *gpus,
               const struct drawn_rank *ranks, int rank_count);

/* The local ranks that have this GPU, or an instance of it. */
struct numbers draw_ranks_on(struct arena *arena, const struct gpu *gpu,
                             const struct drawn_rank *ranks, int rank_count);

#endif
