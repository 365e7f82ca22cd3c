/* The helper that holds a process's claims until that ends, or a task takes them over. See
 * claim_store_hand_over and rank/pool.h. */
#ifndef GPUAFFINITY_CLAIM_HOLDER_H
#define GPUAFFINITY_CLAIM_HOLDER_H

#include "util/number_set.h"
#include "util/procfs.h"

/* `offer` is a listener, or 0. `last` is the descriptor to close last, or 0. */
void claim_holder_run(struct process_id process, int offer, int last, struct number_set place);

#endif
