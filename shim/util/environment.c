#include "environment.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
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

/* Both comparisons take pointers to positions in changes->entries. */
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

/* Whether the entry came from the program's own setenv or putenv, and not from us or from exec. */
static bool is_programs_own(const struct env_changes *changes, const char *entry)
{
    for (int i = 0; i < changes->count; i++)
        if (changes->entries[i] == entry)
            return false;
    return (uintptr_t)entry < getauxval(AT_RANDOM); /* the kernel puts its strings above that */
}

void env_changes_publish(const struct env_changes *changes)
{
    if (!changes->count)
        return;
    /* Perl takes an environ that is not the first for its own, and frees it entry by entry. So each
     * piece comes from malloc. `entries` keeps them reachable for leak checkers. */
    char **entries = env_changes_preview(changes);
    size_t count = 0;
    for (; entries[count]; count++) {
        char *copy = is_programs_own(changes, entries[count]) ? NULL : strdup(entries[count]);
        entries[count] = copy ? copy : entries[count];
    }
    char ***array = arena_alloc(changes->arena, 1, sizeof *array);
    *array = malloc((count + 1) * sizeof *entries);
    /* setenv would free the array that other threads are reading. */
    __atomic_store_n(&environ,
                     *array ? memcpy(*array, entries, (count + 1) * sizeof *entries) : entries,
                     __ATOMIC_RELEASE);
}
