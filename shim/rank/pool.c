#include "pool.h"

#include "ancestor.h"
#include "util/clock.h"
#include "util/helper.h"
#include "util/node_socket.h"
#include "util/text.h"

#include <errno.h>
#include <unistd.h>

static const char *name_of(struct arena *arena, const struct inherited_state *state,
                           const char *what)
{
    return arena_printf(arena, SOCKET_POOL, procfs_name(arena, state->writer), what);
}

bool pool_is_open(const struct inherited_state *state)
{
    struct arena arena = {0};
    bool is_open = state->opens_pool > 0 && !node_socket_is_held(name_of(&arena, state, "closed"));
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

int pool_offer_place(const struct inherited_state *state)
{
    struct arena arena = {0};
    struct meeting meeting = node_socket_meet(name_of(&arena, state, "place"));
    close(meeting.connection);
    arena_free(&arena);
    return meeting.listener < 0 ? -1 : helper_move_descriptor(meeting.listener);
}

static bool ask_holder(struct arena *arena, const struct inherited_state *state, char verb,
                       struct number_set sent, struct number_set *received)
{
    enum { PATIENCE_MS = 10000 };
    long long deadline = clock_ms() + PATIENCE_MS;
    int connection = node_socket_call(name_of(arena, state, "place"));
    bool is_first = node_socket_send(connection, &verb, 1, sent) &&
                    clock_await(connection, deadline) &&
                    node_socket_receive(arena, connection, &verb, 1, received) == 1;
    if (is_first)
        clock_await(connection, deadline); /* until the holder has let go */
    close(connection);
    return is_first;
}

struct number_set pool_take_over(struct arena *arena, const struct inherited_state *state)
{
    struct number_set place = {0};
    ask_holder(arena, state, POOL_TAKE_OVER, place, &place);
    for (int i = 0; i < place.count; i++)
        place.items[i] = helper_move_descriptor(place.items[i]);
    return place;
}

int pool_close(const struct inherited_state *state)
{
    struct arena arena = {0};
    int marker = helper_show_marker(name_of(&arena, state, "closed"));
    arena_free(&arena);
    return marker;
}

bool pool_keep_place(const struct inherited_state *state, int marker)
{
    struct arena arena = {0};
    bool is_kept = ask_holder(&arena, state, POOL_KEEP, (struct number_set){&marker, marker >= 0},
                              &(struct number_set){0});
    if (is_kept)
        close(marker);
    arena_free(&arena);
    return is_kept;
}

bool pool_is_first_to_crowd(const struct inherited_state *state, const char *command)
{
    struct arena arena = {0};
    int marker = helper_show_marker(name_of(&arena, state, "used")) < 0 && errno == EADDRINUSE
                     ? helper_show_marker(name_of(&arena, state, "crowded"))
                     : -1;
    if (marker >= 0)
        helper_hold(&arena, command, &(struct holding){state->writer, {&marker, 1}, .last = 0});
    arena_free(&arena);
    return marker >= 0;
}
