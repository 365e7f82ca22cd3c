#include "environment.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *environment_get(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

void env_changes_put(struct env_changes *changes, const char *assignment)
{
    ARENA_PUSH(changes->arena, changes->entries, changes->count, assignment);
}

void env_changes_set(struct env_changes *changes, const char *name, const char *value)
{
    env_changes_put(changes, value ? arena_printf(changes->arena, "%s=%s", name, value) : name);
}

/* Both comparisons take pointers to places in changes->entries. */
static int by_name(const void *a, const void *b)
{
    const char *left = **(const char **const *)a, *right = **(const char **const *)b;
    size_t left_length = strcspn(left, "="), right_length = strcspn(right, "=");
    if (left_length != right_length)
        return left_length < right_length ? -1 : 1;
    return memcmp(left, right, left_length);
}

static int by_name_then_age(const void *a, const void *b)
{
    int order = by_name(a, b);
    return order ? order : (int)(*(const char **const *)a - *(const char **const *)b);
}

char **env_changes_preview(const struct env_changes *changes)
{
    const char ***sorted = arena_alloc(changes->arena, changes->count, sizeof *sorted);
    for (int i = 0; i < changes->count; i++)
        sorted[i] = &changes->entries[i];
    qsort(sorted, changes->count, sizeof *sorted, by_name_then_age);

    char **result = NULL;
    size_t count = 0;
    for (char **old = environ; old && *old; old++)
        if (!bsearch(&old, sorted, changes->count, sizeof *sorted, by_name))
            ARENA_PUSH(changes->arena, result, count, *old);
    for (int i = 0; i < changes->count; i++)
        if ((i + 1 == changes->count || by_name(&sorted[i], &sorted[i + 1])) &&
            strchr(*sorted[i], '='))
            ARENA_PUSH(changes->arena, result, count, (char *)*sorted[i]);
    ARENA_PUSH(changes->arena, result, count, NULL);
    return result;
}

void env_changes_publish(const struct env_changes *changes)
{
    /* setenv would free the array that other threads are reading. */
    if (changes->count)
        __atomic_store_n(&environ, env_changes_preview(changes), __ATOMIC_RELEASE);
}
