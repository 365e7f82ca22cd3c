/* The settings fitted to a set: which groups of GPUs there are, and how they are dealt out. It is
 * the same for all ranks that have the same set. Pure. */
#ifndef GPUAFFINITY_SCHEME_H
#define GPUAFFINITY_SCHEME_H

#include "rank.h"
#include "set.h"
#include "settings.h"

struct scheme {
    enum policy policy;
    struct group pool;    /* the set, narrowed by `devices` */
    struct group *groups; /* the map's entries, where `none` is empty; or the pool, cut up */
    int group_count;
    struct numbers cpu_ranks;
    int last_cpu_ranks;
};

/* With an empty set nothing is checked, and a map's entries hold NULL for their GPUs. Otherwise it
 * fails through the notes on a setting that the set or the rank's launcher cannot meet. */
bool scheme_build(struct scheme *scheme, const struct settings *settings, const struct set *set,
                  const struct rank *rank, struct notes *notes);

/* The pool as `select` shows it: in the map's order, if there is one. */
struct group scheme_visible(struct arena *arena, const struct scheme *scheme);

#endif
