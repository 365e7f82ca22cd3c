#include "claim_holder.h"

#include "rank/pool.h"
#include "util/clock.h"
#include "util/helper.h"
#include "util/node_socket.h"

#include <sys/socket.h>
#include <unistd.h>

enum { MESSAGE_MS = 1000 };

/* The verb that it has granted, or 0. A marker that comes with the message stays open. */
static char answer(int connection, struct number_set place)
{
    static struct arena arena;
    char verb = 0;
    bool has_asked =
        node_socket_is_own(connection) && clock_await(connection, clock_ms() + MESSAGE_MS) &&
        node_socket_receive(&arena, connection, &verb, 1, &(struct number_set){0}) == 1;
    return (char)(has_asked &&
                          node_socket_send(connection, &verb, 1,
                                           verb == POOL_TAKE_OVER ? place : (struct number_set){0})
                      ? verb
                      : 0);
}

void claim_holder_run(struct process_id process, int offer, int last, struct number_set place)
{
    for (char verb = 0; offer && !verb;) {
        procfs_wait(process, offer);
        int connection = accept(offer, NULL, NULL);
        if (connection < 0 && !procfs_is_running(process))
            break;
        verb = answer(connection, place);
        /* The successor goes on when the connection ends, and may then use the same names. */
        if (verb == POOL_TAKE_OVER) {
            helper_close_others(&(struct number_set){&connection, 1});
            return;
        }
        if (verb)
            close(offer);
        close(connection);
    }
    procfs_wait(process, -1);
    helper_close_others(&(struct number_set){&last, 1});
}
