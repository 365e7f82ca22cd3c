/* A rank posts the changes that it made to its environment where its descendants can read them.
 * Python and others copy the environment before we change it, and hand that copy to their children.
 */
#ifndef GPUAFFINITY_POSTED_CHANGES_H
#define GPUAFFINITY_POSTED_CHANGES_H

#include "rank.h"
#include "util/environment.h"

/* For as long as this process lives. */
void posted_changes_write(const struct env_changes *changes);

/* What that process has posted, as NAME=VALUE, or NAME for a variable that it has unset. */
struct string_list posted_changes_of(struct arena *arena, int pid);

struct posted_changes {
    const char *state;         /* the poster's STATE_VARIABLE; NULL if no ancestor has posted */
    struct env_changes missed; /* what this process lacks, unless it has a list of its own */
    const char *list;          /* CUDA_VISIBLE_DEVICES with those */
};
/* Looks at the ancestors below the rank's launcher, as far as the process `last`. */
struct posted_changes posted_changes_find(struct arena *arena, const struct rank *rank, int last);

#endif
