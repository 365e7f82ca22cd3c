#include "ancestor.h"

#include "util/text.h"

#include <stdlib.h>

enum { DEEPEST = 64 };

struct ancestor ancestor_start(int parent)
{
    return (struct ancestor){.status.parent = parent};
}

bool ancestor_next(struct arena *arena, struct ancestor *ancestor)
{
    return ancestor->status.parent > 0 && ancestor->depth++ < DEEPEST &&
           procfs_status(arena, ancestor->status.parent, &ancestor->status);
}

bool ancestor_leads_to(struct arena *arena, int pid, int root)
{
    for (struct ancestor ancestor = ancestor_start(pid); ancestor_next(arena, &ancestor);)
        if (ancestor.status.id.pid == root)
            return true;
    return false;
}

bool ancestor_lacks(const struct string_list *environment, const char *variable)
{
    const char *ours = getenv(variable);
    return ours && environment->count && !text_same(procfs_variable(environment, variable), ours);
}
