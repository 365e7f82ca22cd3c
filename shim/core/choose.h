/* The policies. Pure: the library, `run` and `plan` all get their answers here. */
#ifndef GPUAFFINITY_CHOOSE_H
#define GPUAFFINITY_CHOOSE_H

#include "scheme.h"

struct candidate {
    int group;    /* a place in scheme->groups */
    int distance; /* from the rank's cores; 0 for all but `nearest` */
};

struct choice {
    enum policy policy;           /* the one in force for this rank */
    struct candidate *candidates; /* best first; several only if the policy needs a claim */
    int count;                    /* 0 for a rank with no GPU */
    bool is_cpu_rank;             /* named in cpu-ranks */
    bool is_cpu_only;             /* that, or `none` in a map */
    int sharers;                  /* the node's ranks outside cpu-ranks, or UNKNOWN */
};

/* `distances` has a number for each of the scheme's groups, or is NULL if all are equally near. */
struct choice choose(struct arena *arena, const struct scheme *scheme, const struct rank *rank,
                     const int *distances);

/* What `method` comes to. Warns if `mask` was asked for and cannot be had. */
enum method choose_method(const struct settings *settings, const struct set *set,
                          const struct scheme *scheme, const struct rank *rank,
                          struct notes *notes);

#endif
