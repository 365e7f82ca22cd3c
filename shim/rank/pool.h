/* A place belongs to the process that starts CUDA. A separate run that has a place and no context
 * is a task runner, and its pool is open: the first of its descendants to start CUDA takes that
 * place over, and the others get their own. Once it has a context, the pool is closed and its
 * children stay on its GPU. The helper that holds the place settles who was first. */
#ifndef GPUAFFINITY_POOL_H
#define GPUAFFINITY_POOL_H

#include "inherited_state.h"

/* Whether the writer of this state is such a task runner, or has ended as one. */
bool pool_is_open(const struct inherited_state *state);

/* Whether an ancestor was started by a `run` that holds a claim, whose state it then gives. */
bool pool_find_run_above(struct arena *arena, struct inherited_state *state);

/* The listener at which the holder offers the writer's place, or -1. The first message there is one
 * of these bytes. */
int pool_offer_place(const struct inherited_state *state);
enum pool_verb { POOL_TAKE_OVER = 't', POOL_KEEP = 'k' };

/* The descriptors that make up the writer's place. Empty if somebody else was first. */
struct number_set pool_take_over(struct arena *arena, const struct inherited_state *state);

/* For the writer. The first returns the marker that closes its pool, or -1. The second has the
 * holder keep that with the place, and is false if a task has taken the place over. */
int pool_close(const struct inherited_state *state);
bool pool_keep_place(const struct inherited_state *state, int marker);

/* For a process that starts CUDA in the place of a writer with no pool: whether another does so
 * already, and this is the first to find that. `command` may be NULL. */
bool pool_is_first_to_crowd(const struct inherited_state *state, const char *command);

#endif
