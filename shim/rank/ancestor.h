/* Walking up the process tree through /proc. */
#ifndef GPUAFFINITY_ANCESTOR_H
#define GPUAFFINITY_ANCESTOR_H

#include "util/text.h"

/* Start with {.parent = getppid()}. */
struct ancestor {
    int pid, parent, depth;
    const char *name;        /* the kernel's: at most 15 bytes */
    struct text environment; /* as it was at exec; empty if we may not read it */
};

/* Moves one step up. False at the top, or where /proc hides the process. */
bool ancestor_next(struct arena *arena, struct ancestor *ancestor);

/* Whether the ancestor is known to have started without the value that this process has. */
bool ancestor_lacks(const struct ancestor *ancestor, const char *variable);

#endif
