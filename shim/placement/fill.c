/* cpus = fill: starts from the answer of `near`, and deals out the rest of each socket. */
#include "partition.h"

#include <stdlib.h>

enum { NOBODY = -1 };

struct member {
    int rank_index;
    struct span span; /* of its GPU */
    int held, wanted; /* numbers of cores */
};

struct socket {
    struct span cores;
    struct member *members; /* in the order of their spans */
    int count;
    int *holders; /* for every core of the node: a rank, or NOBODY */
};

static int by_span(const void *a, const void *b)
{
    const struct member *left = a, *right = b;
    return left->span.count != right->span.count && left->span.first == right->span.first
               ? left->span.count - right->span.count
           : left->span.first != right->span.first ? left->span.first - right->span.first
                                                   : left->rank_index - right->rank_index;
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
            socket->holders[core] = member->rank_index;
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
            if (socket->holders[core] == member->rank_index) {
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
                                           const struct gpu_group *rank_groups, int count)
{
    struct number_set *near = partition_cores(arena, topology, rank_groups, count),
                      *result = arena_alloc(arena, count, sizeof *result);
    struct socket socket = {.members = arena_alloc(arena, count, sizeof(struct member)),
                            .holders = arena_alloc(arena, topology->core_count, sizeof(int))};
    for (int core = 0; core < topology->core_count; core++)
        socket.holders[core] = NOBODY;
    for (int pass = 0; pass < 2; pass++) /* of those that share a core, one with a GPU keeps it */
        for (int rank_index = count - 1; rank_index >= 0; rank_index--)
            for (int i = 0; !rank_groups[rank_index].count == !pass && i < near[rank_index].count;
                 i++)
                socket.holders[near[rank_index].items[i]] = rank_index;

    for (int first = 0; first < topology->core_count; first += socket.cores.count) {
        socket.cores = socket_from(topology, first);
        socket.count = 0;
        for (int rank_index = 0; rank_index < count; rank_index++) {
            int held = 0, here = 0;
            for (int i = 0; i < near[rank_index].count; i++) {
                int core = near[rank_index].items[i];
                here += core >= first && core < first + socket.cores.count;
                held += core >= first && core < first + socket.cores.count &&
                        socket.holders[core] == rank_index;
            }
            if (here)
                socket.members[socket.count++] = (struct member){
                    rank_index, topology_span(topology, rank_groups[rank_index]), held, held};
        }
        if (socket.count)
            fill_socket(&socket);
    }

    for (int core = 0; core < topology->core_count; core++)
        if (socket.holders[core] != NOBODY)
            number_set_add(arena, &result[socket.holders[core]], core);
    /* Where ranks outnumber the cores, the rest double up evenly on their socket. */
    int *loads = arena_alloc(arena, topology->core_count, sizeof *loads);
    for (int rank_index = 0; rank_index < count; rank_index++) {
        if (result[rank_index].count)
            continue;
        int best = near[rank_index].items[0];
        for (int core = 0; core < topology->core_count; core++)
            if (topology->cores[core].package == topology->cores[best].package &&
                loads[core] < loads[best])
                best = core;
        loads[best]++;
        number_set_add(arena, &result[rank_index], best);
    }
    return result;
}
