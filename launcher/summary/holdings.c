#include "holdings.h"

#include <limits.h>
#include <stdlib.h>

#define UNNAMED (1ULL << 32)

/* The host's GPUs by index, as far as any line names them. */
struct host_gpus {
    unsigned long long by_index[RECORD_MOST_GPUS];
    int count; /* INT_MAX if jobs count differently, as where each is fenced off from the rest */
};

static void list_gpus(struct record_list host, struct host_gpus *gpus)
{
    gpus->count = 0;
    for (int i = 0; i < RECORD_MOST_GPUS; i++)
        gpus->by_index[i] = UNNAMED + i;
    for (size_t i = 0; i < host.count; i++) {
        for (int j = 0; j < host.items[i]->gpu_count; j++) {
            struct record_gpu gpu = host.items[i]->gpus[j];
            if (gpu.index < 0 || gpu.index >= RECORD_MOST_GPUS ||
                (gpus->by_index[gpu.index] < UNNAMED &&
                 gpus->by_index[gpu.index] != gpu.identity)) {
                gpus->count = INT_MAX;
                return;
            }
            gpus->by_index[gpu.index] = gpu.identity;
            gpus->count = gpu.index < gpus->count ? gpus->count : gpu.index + 1;
        }
    }
}

static int by_allocation(const void *a, const void *b)
{
    return record_by_allocation(*(const struct record *const *)a, *(const struct record *const *)b);
}

static void find_allocations(struct arena *arena, struct record_list host,
                             struct holdings *holdings)
{
    struct record_list all = {0};
    for (size_t i = 0; i < host.count; i++)
        if (host.items[i]->facts & FACT_SCHEDULED)
            ARENA_PUSH(arena, all.items, all.count, host.items[i]);
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, by_allocation);
    for (size_t first = 0, next = 1; first < all.count; next++) {
        if (next < all.count && !by_allocation(&all.items[first], &all.items[next]))
            continue;
        struct record_list ranks = {all.items + first, next - first};
        struct allocation allocation = {ranks, intervals_extent(ranks), 0};
        if (allocation.extent.to > allocation.extent.from)
            ARENA_PUSH(arena, holdings->allocations, holdings->allocation_count, allocation);
        first = next;
    }
}

static void hold(struct arena *arena, struct holdings *holdings, struct held_gpu held)
{
    ARENA_PUSH(arena, holdings->items, holdings->count, held);
}

static int by_first_rank(const void *rank, const void *allocation)
{
    return record_by_allocation(rank, ((const struct allocation *)allocation)->ranks.items[0]);
}

static int count_given(const struct allocation *allocation)
{
    int given = 0;
    for (size_t i = 0; i < allocation->ranks.count; i++)
        if (allocation->ranks.items[i]->node_gpus > given)
            given = allocation->ranks.items[i]->node_gpus;
    return given < RECORD_MOST_GPUS ? given : RECORD_MOST_GPUS;
}

/* A job that was given as many GPUs as the host is known to have holds those, whoever else does.
 * Any other holds those that its ranks had, and the rest of its count to itself. */
static void add_gpus(struct arena *arena, struct holdings *holdings, struct intervals intervals,
                     const struct host_gpus *gpus)
{
    struct tally {
        int given, named;
        unsigned last_named;
    } *tallies = arena_alloc(arena, holdings->allocation_count, sizeof *tallies);
    for (size_t i = 0; i < holdings->allocation_count; i++)
        tallies[i].given = count_given(&holdings->allocations[i]);
    /* On each GPU, a rank with no `end` line comes first. */
    for (const struct interval *interval = intervals.items;
         interval < intervals.items + intervals.count; interval++) {
        struct allocation *allocation =
            interval->rank->facts & FACT_SCHEDULED
                ? bsearch(interval->rank, holdings->allocations, holdings->allocation_count,
                          sizeof *allocation, by_first_rank)
                : NULL;
        struct tally *tally = allocation ? &tallies[allocation - holdings->allocations] : NULL;
        if (!tally || (tally->named && tally->last_named == interval->identity))
            continue;
        *tally = (struct tally){tally->given, tally->named + 1, interval->identity};
        if (tally->given < gpus->count || !interval->use)
            hold(arena, holdings,
                 (struct held_gpu){interval->identity, allocation, !interval->use});
    }
    for (size_t i = 0; i < holdings->allocation_count; i++) {
        bool has_whole_host = tallies[i].given >= gpus->count;
        for (int j = has_whole_host ? 0 : tallies[i].named; j < tallies[i].given; j++)
            hold(arena, holdings,
                 (struct held_gpu){has_whole_host ? gpus->by_index[j]
                                                  : 2 * UNNAMED + holdings->count,
                                   &holdings->allocations[i], false});
    }
}

static int by_gpu(const void *a, const void *b)
{
    const struct held_gpu *left = a, *right = b;
    return (left->gpu > right->gpu) - (left->gpu < right->gpu);
}

struct holdings holdings_of(struct arena *arena, struct record_list host,
                            struct intervals intervals)
{
    struct holdings holdings = {0};
    struct host_gpus gpus;
    find_allocations(arena, host, &holdings);
    if (!holdings.allocation_count)
        return holdings;
    list_gpus(host, &gpus);
    add_gpus(arena, &holdings, intervals, &gpus);
    if (holdings.count)
        qsort(holdings.items, holdings.count, sizeof *holdings.items, by_gpu);
    return holdings;
}
