#include "node_test.h"

#include "util/clock.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static bool receive(struct arena *arena, const struct node_test *test, struct tested_rank *rank,
                    long long deadline, struct answer *answer)
{
    bool has_come = clock_await(rank->connection, deadline);
    if (recv(rank->connection, answer, sizeof *answer, MSG_DONTWAIT) == sizeof *answer)
        return true;
    rank->failure =
        has_come ? "it ended" : arena_printf(arena, "no answer in %d s", test->timeout_s);
    return false;
}

static long long deadline_of(const struct node_test *test)
{
    return clock_ms() + 1000LL * test->timeout_s;
}

static bool ask(struct arena *arena, const struct node_test *test, struct tested_rank *rank,
                struct order order, struct answer *answer)
{
    send(rank->connection, &order, sizeof order, MSG_NOSIGNAL);
    return receive(arena, test, rank, deadline_of(test), answer);
}

static void fail_on_error(struct arena *arena, struct tested_rank *rank,
                          const struct answer *answer)
{
    if (answer->error && rank->seat.needs_gpu)
        rank->failure =
            arena_printf(arena, "%.31s gave CUDA error %d", answer->call, answer->error);
}

static struct link link_of(const struct answer *answer, int which)
{
    return (struct link){answer->error             ? REFUSED
                         : answer->has_wrong_bytes ? WRONG_BYTES
                                                   : WORKED,
                         answer->speeds[which], answer->error, false};
}

static bool takes_part(const struct tested_rank *rank)
{
    return !rank->failure && rank->seat.needs_gpu;
}

static bool seat_is_instance(const struct seat *seat)
{
    return text_starts_alike(seat->identity, "MIG", strlen("MIG"));
}

static bool stands_for_its_gpu(const struct node_test *test, int owner, int reader)
{
    for (int i = 0; i < owner; i++)
        if (i != reader && test->ranks[i].host->outcome == WORKED && takes_part(&test->ranks[i]) &&
            text_same(test->ranks[i].seat.identity, test->ranks[owner].seat.identity))
            return false;
    return owner != reader && takes_part(&test->ranks[owner]) &&
           test->ranks[owner].host->outcome == WORKED;
}

/* NVIDIA offers no IPC across the GPU instances of MIG. */
static bool has_no_ipc(const struct seat *reader, const struct seat *owner)
{
    return (seat_is_instance(reader) || seat_is_instance(owner)) &&
           !text_same(reader->identity, owner->identity);
}

static void read_neighbours(struct arena *arena, struct node_test *test, int reader)
{
    struct tested_rank *rank = &test->ranks[reader];
    struct answer answer;
    for (int i = 0; i < test->count && takes_part(rank); i++) {
        const struct tested_rank *owner = &test->ranks[i];
        if (!stands_for_its_gpu(test, i, reader) || has_no_ipc(&rank->seat, &owner->seat))
            continue;
        if (owner->sharing_error)
            rank->reads[i] = (struct link){REFUSED, .error = owner->sharing_error};
        else if (ask(arena, test, rank, (struct order){ORDER_READ, owner->shared}, &answer))
            rank->reads[i] = link_of(&answer, 0);
    }
}

static int by_local_rank(const void *a, const void *b)
{
    return ((const struct tested_rank *)a)->greeting.local -
           ((const struct tested_rank *)b)->greeting.local;
}

void node_test_run(struct arena *arena, struct node_test *test)
{
    struct tested_rank *end = test->ranks + test->count;
    struct answer answer;
    long long deadline = deadline_of(test);
    qsort(test->ranks, test->count, sizeof *test->ranks, by_local_rank);
    for (struct tested_rank *rank = test->ranks; rank < end; rank++) {
        rank->reads = arena_alloc(arena, test->count, sizeof *rank->reads);
        rank->seat.index = -1;
        if (receive(arena, test, rank, deadline, &answer)) {
            rank->seat = answer.seat;
            fail_on_error(arena, rank, &answer);
        }
    }
    for (struct tested_rank *rank = test->ranks; rank < end; rank++) {
        if (!takes_part(rank) ||
            !ask(arena, test, rank, (struct order){.verb = ORDER_HOST_COPIES}, &answer))
            continue;
        fail_on_error(arena, rank, &answer);
        for (int way = 0; way < COUNT_OF(rank->host); way++)
            rank->host[way] = link_of(&answer, way);
        rank->shared = answer.shared;
        rank->sharing_error = answer.sharing_error;
    }
    for (int i = 0; i < test->count; i++)
        if (test->ranks[i].host->outcome == WORKED)
            read_neighbours(arena, test, i);
}
