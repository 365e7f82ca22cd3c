/* Reading and changing variables while the program's threads may be in getenv. */
#ifndef GPUAFFINITY_ENVIRONMENT_H
#define GPUAFFINITY_ENVIRONMENT_H

#include "arena.h"

#define VISIBLE_VARIABLE "CUDA_VISIBLE_DEVICES"

/* The variable's value, or NULL if it is unset or empty. */
const char *environment_get(const char *name);

/* Changes that wait to be published. Starts as {.arena = ...}. */
struct env_changes {
    struct arena *arena;
    const char **entries; /* "NAME=value", or "NAME" to unset */
    int count;
};

/* A NULL value unsets. Of two changes to one name, the later wins. */
void env_changes_set(struct env_changes *changes, const char *name, const char *value);
void env_changes_put(struct env_changes *changes, const char *assignment);

/* The environment as it would be with the changes, in the form of `environ`. */
char **env_changes_preview(const struct env_changes *changes);

/* Makes all changes at once. The old environment stays intact for its readers, and the arena must
 * never be freed afterwards. Not for several threads at once. */
void env_changes_publish(const struct env_changes *changes);

#endif
