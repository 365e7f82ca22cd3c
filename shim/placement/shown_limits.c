#include "shown_limits.h"

#include "util/node_socket.h"
#include "util/text.h"

#include <stdio.h>

#define FIELDS "%d-%d-%d-%x-%x-%d-%x"

const char *shown_limits_name(struct arena *arena, const char *gpu, struct shown_limits limits)
{
    return arena_printf(arena, SOCKET_LIMITS FIELDS, text_hash(gpu), limits.slot, limits.cap,
                        limits.mib, limits.pool, limits.process.pid_namespace, limits.process.pid,
                        limits.queue);
}

struct shown_list shown_limits_on(struct arena *arena, const struct string_list *names,
                                  const char *gpu)
{
    struct shown_list list = {0};
    struct string_list listed =
        node_socket_filter(arena, names, arena_printf(arena, SOCKET_LIMITS, text_hash(gpu)));
    for (int i = 0; i < listed.count; i++) {
        struct shown_limits shown = {0};
        /* NOLINTNEXTLINE(cert-err34-c): a number that is out of range only misleads the count */
        bool counts = sscanf(listed.items[i], FIELDS, &shown.slot, &shown.cap, &shown.mib,
                             &shown.pool, (unsigned *)&shown.process.pid_namespace,
                             &shown.process.pid, &shown.queue) >= 3 &&
                      shown.cap >= 0 && shown.mib >= 0;
        for (int j = 0; counts && j < list.count; j++)
            counts = list.items[j].slot != shown.slot;
        if (counts)
            ARENA_PUSH(arena, list.items, list.count, shown);
        if (counts && shown.cap && (!list.cap || shown.cap < list.cap))
            list.cap = shown.cap;
    }
    return list;
}
