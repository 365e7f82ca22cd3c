#include "pool.h"

#include "ancestor.h"
#include "util/helper.h"
#include "util/node_socket.h"
#include "util/text.h"

#include <unistd.h>

static const char *name_of(struct arena *arena, const struct inherited_state *state,
                           const char *what)
{
    return arena_printf(arena, SOCKET_POOL, procfs_name(arena, state->writer), what);
}

bool pool_is_open(const struct inherited_state *state)
{
    struct arena arena = {0};
    bool is_open = state->opens_pool > 0 && procfs_is_running(state->writer) &&
                   !node_socket_is_held(name_of(&arena, state, "closed"));
    arena_free(&arena);
    return is_open;
}

bool pool_find_run_above(struct arena *arena, struct inherited_state *state)
{
    for (struct ancestor ancestor = ancestor_start(getppid()); ancestor_next(arena, &ancestor);) {
        struct string_list environment = procfs_strings(arena, ancestor.status.id.pid, "environ");
        if (inherited_state_decode(arena, procfs_variable(&environment, STATE_VARIABLE), state) &&
            state->claimed)
            return true;
    }
    *state = (struct inherited_state){0};
    return false;
}

void pool_close(const struct inherited_state *state)
{
    struct arena arena = {0};
    helper_show_marker(name_of(&arena, state, "closed"));
    arena_free(&arena);
}

const char *pool_successor_name(struct arena *arena, const struct inherited_state *state)
{
    return name_of(arena, state, "heir");
}
