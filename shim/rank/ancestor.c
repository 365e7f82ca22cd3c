#include "ancestor.h"

#include "util/file.h"

#include <stdlib.h>
#include <string.h>

enum { DEEPEST = 64, LARGEST_PROC_FILE = 4 * 1024 * 1024 };

bool ancestor_next(struct arena *arena, struct ancestor *ancestor)
{
    if (ancestor->parent < 1 || ancestor->depth++ == DEEPEST)
        return false;
    ancestor->pid = ancestor->parent;

    /* "PID (NAME) STATE PARENT ...", where NAME may hold anything. */
    struct text stat = text_new(arena);
    file_read(arena_printf(arena, "/proc/%d/stat", ancestor->pid), LARGEST_PROC_FILE, &stat);
    const char *name = strchr(stat.data, '('), *name_end = strrchr(stat.data, ')');
    if (!name || !name_end || strlen(name_end) < strlen(") S 1"))
        return false;
    ancestor->name = arena_strndup(arena, name + 1, name_end - name - 1);

    ancestor->environment = text_new(arena);
    if (file_read(arena_printf(arena, "/proc/%d/environ", ancestor->pid), LARGEST_PROC_FILE,
                  &ancestor->environment))
        ancestor->environment.length = 0;
    const char *parent = name_end + strlen(") S ");
    return text_take_number(&parent, &ancestor->parent);
}

bool ancestor_lacks(const struct ancestor *ancestor, const char *variable)
{
    const struct text *theirs = &ancestor->environment;
    const char *ours = getenv(variable);
    size_t length = strlen(variable);
    if (!ours || !theirs->length)
        return false;
    for (const char *at = theirs->data; at < theirs->data + theirs->length; at += strlen(at) + 1)
        if (strncmp(at, variable, length) == 0 && at[length] == '=')
            return strcmp(at + length + 1, ours) != 0;
    return true;
}
