#include "partition.h"

#include <limits.h>
#include <stdlib.h>

/* The ranks that are nearest to the same cores. */
struct domain {
    struct span span;
    struct number_set ranks;
};

struct domains {
    struct domain *items;
    int count;
};

static bool encloses(struct span outer, struct span inner)
{
    return outer.first <= inner.first && inner.first + inner.count <= outer.first + outer.count;
}

static int narrowest_first(const void *a, const void *b)
{
    struct span left = ((const struct domain *)a)->span, right = ((const struct domain *)b)->span;
    return left.count != right.count ? left.count - right.count : left.first - right.first;
}

static struct domains find_domains(struct arena *arena, const struct topology *topology,
                                   const struct gpu_group *rank_groups, int count)
{
    struct domains domains = {0};
    for (int rank_index = 0; rank_index < count; rank_index++) {
        struct domain wanted = {.span = topology_span(topology, rank_groups[rank_index])};
        int i = 0;
        while (i < domains.count && narrowest_first(&domains.items[i], &wanted) != 0)
            i++;
        if (i == domains.count)
            ARENA_PUSH(arena, domains.items, domains.count, wanted);
        number_set_add(arena, &domains.items[i].ranks, rank_index);
    }
    if (domains.count)
        qsort(domains.items, domains.count, sizeof(struct domain), narrowest_first);
    return domains;
}

/* The most cores a rank here may take and still leave as many for each rank of a wider domain. */
static int quota(const struct domains *domains, const struct domain *domain)
{
    int most = domain->span.count;
    for (const struct domain *wider = domain + 1; wider < domains->items + domains->count;
         wider++) {
        if (!encloses(wider->span, domain->span))
            continue;
        int ranks = wider->ranks.count;
        for (const struct domain *inner = domains->items; inner < wider; inner++)
            ranks += encloses(wider->span, inner->span) ? inner->ranks.count : 0;
        most = wider->span.count / ranks < most ? wider->span.count / ranks : most;
    }
    return most ? most : 1;
}

struct number_set *partition_cores(struct arena *arena, const struct topology *topology,
                                   const struct gpu_group *rank_groups, int count)
{
    struct number_set *result = arena_alloc(arena, count, sizeof *result);
    bool *taken = arena_alloc(arena, topology->core_count, sizeof *taken);
    struct domains domains = find_domains(arena, topology, rank_groups, count);
    for (int d = 0; d < domains.count; d++) {
        const struct domain *domain = &domains.items[d];
        int *cores =
            arena_alloc(arena, domain->span.count, sizeof *cores); /* the free ones first */
        int free_count = 0, back = domain->span.count;
        for (int core = domain->span.first; core < domain->span.first + domain->span.count; core++)
            cores[taken[core] ? --back : free_count++] = core;

        long long gpu_ranks = domain->ranks.count, used = quota(&domains, domain) * gpu_ranks;
        used = used < free_count ? used : free_count;
        for (int i = 0; i < gpu_ranks; i++) {
            int first = (int)(used < gpu_ranks ? i % domain->span.count : i * used / gpu_ranks);
            int end = used < gpu_ranks ? first + 1 : (int)((i + 1) * used / gpu_ranks);
            result[domain->ranks.items[i]] = (struct number_set){cores + first, end - first};
            for (int j = first; j < end; j++)
                taken[cores[j]] = true;
        }
    }
    return result;
}

static struct number_set whole_nodes_near(struct arena *arena, const struct topology *topology,
                                          struct gpu_group group)
{
    struct number_set nodes = {0}, cores = {0};
    for (int i = 0; i < (group.count ? group.count : 1); i++) {
        struct span span =
            topology_span(topology, group.count ? (struct gpu_group){&group.gpus[i], 1} : group);
        for (int core = span.first; core < span.first + span.count; core++)
            number_set_add(arena, &nodes, topology->cores[core].numa);
    }
    number_set_sort(&nodes);
    for (int core = 0; core < topology->core_count; core++)
        if (number_set_contains(&nodes, topology->cores[core].numa))
            number_set_add(arena, &cores, core);
    return cores;
}

struct number_set *partition_numa_nodes(struct arena *arena, const struct topology *topology,
                                        const struct gpu_group *rank_groups, int count)
{
    struct number_set *cores = arena_alloc(arena, count, sizeof *cores), with_gpu = {0};
    for (int rank_index = 0; rank_index < count; rank_index++)
        if (rank_groups[rank_index].count)
            number_set_add(arena, &with_gpu, rank_index);
    for (int rank_index = 0, turn = 0; rank_index < count; rank_index++) {
        bool joins = !rank_groups[rank_index].count && with_gpu.count;
        cores[rank_index] = whole_nodes_near(
            arena, topology,
            rank_groups[joins ? with_gpu.items[turn++ % with_gpu.count] : rank_index]);
    }
    return cores;
}
