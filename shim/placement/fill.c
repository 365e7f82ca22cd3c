/* cpus = fill: starts from the answer of `near`, and deals out the rest of each socket. */
#include "partition.h"

#include <stdlib.h>

enum { NOBODY = -1 };

struct member {
    int share;
    struct span span; /* of its GPU */
    int held, wanted; /* numbers of cores */
};

struct socket {
    struct span cores;
    struct member *members; /* in the order of their spans */
    int count;
    int *holders; /* for every core of the node: a share, or NOBODY */
};

static int by_span(const void *a, const void *b)
{
    const struct member *left = a, *right = b;
    return left->span.count != right->span.count && left->span.first == right->span.first
               ? left->span.count - right->span.count
           : left->span.first != right->span.first ? left->span.first - right->span.first
                                                   : left->share - right->share;
}

static struct member *extreme(const struct socket *socket, int sign)
{
    struct member *best = socket->members;
    for (int i = 1; i < socket->count; i++)
        best = sign * socket->members[i].wanted > sign * best->wanted ? &socket->members[i] : best;
    return best;
}

/* Spare cores go to the poorest. The richest gives some up only for a rank that has none. */
static void settle_counts(const struct socket *socket)
{
    for (int core = socket->cores.first; core < socket->cores.first + socket->cores.count; core++)
        if (socket->holders[core] == NOBODY)
            extreme(socket, -1)->wanted++;
    for (int moves = 0; moves < socket->cores.count && !extreme(socket, -1)->wanted &&
                        extreme(socket, 1)->wanted > 1;
         moves++) {
        extreme(socket, -1)->wanted++;
        extreme(socket, 1)->wanted--;
    }
}

static void take_from(const struct socket *socket, struct member *member, struct span span)
{
    for (int core = socket->cores.first;
         member->held < member->wanted && core < socket->cores.first + socket->cores.count;
         core++) {
        if (socket->holders[core] == NOBODY && core >= span.first &&
            core < span.first + span.count) {
            socket->holders[core] = member->share;
            member->held++;
        }
    }
}

static void fill_socket(const struct socket *socket)
{
    qsort(socket->members, socket->count, sizeof *socket->members, by_span);
    settle_counts(socket);
    for (struct member *member = socket->members; member < socket->members + socket->count;
         member++) {
        for (int core = socket->cores.first + socket->cores.count - 1;
             member->held > member->wanted; core--) {
            if (socket->holders[core] == member->share) {
                socket->holders[core] = NOBODY;
                member->held--;
            }
        }
    }
    for (int i = 0; i < socket->count; i++)
        take_from(socket, &socket->members[i], socket->members[i].span);
    /* Ranks and cores both go in the machine's order, so that neighbours meet, and NUMA nodes stay
     * whole where the counts allow. */
    for (int i = 0; i < socket->count; i++)
        take_from(socket, &socket->members[i], socket->cores);
}

static struct span socket_from(const struct topology *topology, int first)
{
    struct span span = {first, 0};
    while (first + span.count < topology->core_count &&
           topology->cores[first + span.count].package == topology->cores[first].package)
        span.count++;
    return span;
}

struct number_set *partition_cores_filling(struct arena *arena, const struct topology *topology,
                                           const struct gpu_group *shares, int count)
{
    struct number_set *near = partition_cores(arena, topology, shares, count),
                      *result = arena_alloc(arena, count, sizeof *result);
    struct socket socket = {.members = arena_alloc(arena, count, sizeof(struct member)),
                            .holders = arena_alloc(arena, topology->core_count, sizeof(int))};
    for (int core = 0; core < topology->core_count; core++)
        socket.holders[core] = NOBODY;
    for (int pass = 0; pass < 2; pass++) /* of those that share a core, one with a GPU keeps it */
        for (int share = count - 1; share >= 0; share--)
            for (int i = 0; !shares[share].count == !pass && i < near[share].count; i++)
                socket.holders[near[share].items[i]] = share;

    for (int first = 0; first < topology->core_count; first += socket.cores.count) {
        socket.cores = socket_from(topology, first);
        socket.count = 0;
        for (int share = 0; share < count; share++) {
            int held = 0, here = 0;
            for (int i = 0; i < near[share].count; i++) {
                int core = near[share].items[i];
                here += core >= first && core < first + socket.cores.count;
                held += core >= first && core < first + socket.cores.count &&
                        socket.holders[core] == share;
            }
            if (here)
                socket.members[socket.count++] =
                    (struct member){share, topology_span(topology, shares[share]), held, held};
        }
        if (socket.count)
            fill_socket(&socket);
    }

    for (int core = 0; core < topology->core_count; core++)
        if (socket.holders[core] != NOBODY)
            number_set_add(arena, &result[socket.holders[core]], core);
    /* Where ranks outnumber the cores, the rest double up evenly on their socket. */
    int *loads = arena_alloc(arena, topology->core_count, sizeof *loads);
    for (int share = 0; share < count; share++) {
        if (result[share].count)
            continue;
        int best = near[share].items[0];
        for (int core = 0; core < topology->core_count; core++)
            if (topology->cores[core].package == topology->cores[best].package &&
                loads[core] < loads[best])
                best = core;
        loads[best]++;
        number_set_add(arena, &result[share], best);
    }
    return result;
}
