#include "turns.h"

#include "util/clock.h"
#include "util/node_socket.h"
#include "util/text.h"

#include <stdio.h>
#include <unistd.h>

/* The period, the members of struct turn, and a number that tells this queue's from the others. */
#define FIELDS "%lld-%lld-%d-%d-%d-%x"

static struct shown_names {
    struct arena arena;
    struct string_list names;
    struct number_set descriptors;
} shown;

static unsigned own_mark(void)
{
    return (unsigned)procfs_namespace() * 31U + (unsigned)getpid();
}

static const char *prefix_of(struct arena *arena, const struct queue_gpu *gpu)
{
    return arena_printf(arena, SOCKET_TURN, text_hash(gpu->identity));
}

void turns_read(struct arena *arena, struct queue_gpu *gpu, const struct string_list *names,
                struct string_list *watched)
{
    const char *prefix = prefix_of(arena, gpu);
    struct string_list listed = node_socket_filter(arena, names, prefix);
    long long now = clock_ms() / TURNS_PERIOD_MS;
    for (int i = 0; i < listed.count; i++) {
        struct turn turn = {0};
        long long period = 0;
        int is_booking = 0, is_reservation = 0;
        unsigned mark = 0;
        /* NOLINTNEXTLINE(cert-err34-c): a number that is out of range only upsets the order */
        if (sscanf(listed.items[i], FIELDS, &period, &turn.ms, &turn.cap, &is_booking,
                   &is_reservation, &mark) != 6 ||
            mark == own_mark() || period < now - 1 || period > now)
            continue;
        turn.is_booking = is_booking;
        turn.is_reservation = is_reservation;
        gpu->is_wanted |= !is_booking;
        ARENA_PUSH(arena, gpu->turns, gpu->turn_count, turn);
        string_list_add(arena, watched, arena_printf(arena, "%s%s", prefix, listed.items[i]));
    }
}

static int bind_or_keep(const char *name)
{
    for (int i = 0; i < shown.names.count; i++) {
        if (text_same(shown.names.items[i], name)) {
            int descriptor = shown.descriptors.items[i];
            shown.descriptors.items[i] = -1;
            return descriptor;
        }
    }
    return node_socket_bind(name, SOCK_DGRAM);
}

/* The new ones come before the old ones go, so that no reservation lapses in between. */
void turns_show(struct queue_gpu *const *gpus, int count)
{
    struct shown_names next = {0};
    for (int i = 0; i < count; i++) {
        for (const struct turn *turn = gpus[i]->turns; turn < gpus[i]->turns + gpus[i]->turn_count;
             turn++) {
            if (!turn->is_own)
                continue;
            const char *name =
                arena_printf(&next.arena, "%s" FIELDS, prefix_of(&next.arena, gpus[i]),
                             clock_ms() / TURNS_PERIOD_MS, turn->ms, turn->cap, turn->is_booking,
                             turn->is_reservation, own_mark());
            string_list_add(&next.arena, &next.names, name);
            number_set_add(&next.arena, &next.descriptors, bind_or_keep(name));
        }
    }
    for (int i = 0; i < shown.descriptors.count; i++)
        close(shown.descriptors.items[i]);
    arena_free(&shown.arena);
    shown = next;
}
