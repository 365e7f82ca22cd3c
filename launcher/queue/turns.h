/* The queues of a node's users and jobs take turns through names: each shows what its first waiters
 * want of each GPU. A name counts for two periods, so a queue that is stuck is passed. Turns are
 * only for fairness: the claims keep the limits. */
#ifndef GPUAFFINITY_QUEUE_TURNS_H
#define GPUAFFINITY_QUEUE_TURNS_H

#include "rules.h"

enum { TURNS_PERIOD_MS = 6000 };

/* Adds the other queues' turns to the GPU, and their names to `watched`. */
void turns_read(struct arena *arena, struct queue_gpu *gpu, const struct string_list *names,
                struct string_list *watched);

/* Shows the GPUs' own turns in place of those that it showed before. */
void turns_show(struct queue_gpu *const *gpus, int count);

#endif
