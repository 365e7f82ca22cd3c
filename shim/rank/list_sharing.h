/* Tells which of a node's ranks inherited the same CUDA_VISIBLE_DEVICES as this one. Usually all
 * did, and the list is dealt out among them. A scheduler or a script may instead give each rank its
 * own. */
#ifndef GPUAFFINITY_LIST_SHARING_H
#define GPUAFFINITY_LIST_SHARING_H

#include "rank.h"

enum list_sharing { SHARED_BY_ALL, SHARED_BY_SOME, SHARED_BY_NONE };

/* `visible` names `gpu_count` of the node's `node_gpu_count` GPUs. Where the variables do not tell,
 * it looks at the other ranks' processes, and waits up to a second for them to start. */
enum list_sharing list_sharing_of(struct arena *arena, const struct rank *rank, const char *visible,
                                  int gpu_count, int node_gpu_count);

/* The same for a list of one GPU, which leaves nothing to deal out, so it never waits. */
enum list_sharing list_sharing_of_one_gpu(struct arena *arena, const struct rank *rank,
                                          const char *visible);

#endif
