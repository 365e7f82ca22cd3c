/* A place belongs to the process that starts CUDA. A pool is a separate run that holds a claim and
 * has not started CUDA, with all that descends from it: its workers, whatever started them. One
 * worker at a time takes over that claim, and the others make their own. Once the parent has
 * started CUDA itself, the pool is closed and its children stay on its GPU. */
#ifndef GPUAFFINITY_POOL_H
#define GPUAFFINITY_POOL_H

#include "inherited_state.h"

/* Whether the writer of this state is such a parent now. */
bool pool_is_open(const struct inherited_state *state);

/* Whether an ancestor was started by a `run` that holds a claim, whose state it then gives. */
bool pool_find_run_above(struct arena *arena, struct inherited_state *state);

/* For the parent, as it starts CUDA. */
void pool_close(const struct inherited_state *state);

/* The name whose holder has taken over the parent's claim. */
const char *pool_successor_name(struct arena *arena, const struct inherited_state *state);

#endif
