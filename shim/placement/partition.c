#include "partition.h"

#include <limits.h>
#include <stdlib.h>

/* The shares that are nearest to the same cores. */
struct domain {
    struct span span;
    struct number_set shares;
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
                                   const struct gpu_group *shares, int count)
{
    struct domains domains = {0};
    for (int share = 0; share < count; share++) {
        struct domain wanted = {.span = topology_span(topology, shares[share])};
        int i = 0;
        while (i < domains.count && narrowest_first(&domains.items[i], &wanted) != 0)
            i++;
        if (i == domains.count)
            ARENA_PUSH(arena, domains.items, domains.count, wanted);
        number_set_add(arena, &domains.items[i].shares, share);
    }
    if (domains.count)
        qsort(domains.items, domains.count, sizeof(struct domain), narrowest_first);
    return domains;
}

/* The most cores a share here may take and still leave as many for each share of a wider domain. */
static int quota(const struct domains *domains, const struct domain *domain)
{
    int most = domain->span.count;
    for (const struct domain *wider = domain + 1; wider < domains->items + domains->count;
         wider++) {
        if (!encloses(wider->span, domain->span))
            continue;
        int shares = wider->shares.count;
        for (const struct domain *inner = domains->items; inner < wider; inner++)
            shares += encloses(wider->span, inner->span) ? inner->shares.count : 0;
        most = wider->span.count / shares < most ? wider->span.count / shares : most;
    }
    return most ? most : 1;
}

struct number_set *partition_cores(struct arena *arena, const struct topology *topology,
                                   const struct gpu_group *shares, int count)
{
    struct number_set *result = arena_alloc(arena, count, sizeof *result);
    bool *taken = arena_alloc(arena, topology->core_count, sizeof *taken);
    struct domains domains = find_domains(arena, topology, shares, count);
    for (int d = 0; d < domains.count; d++) {
        const struct domain *domain = &domains.items[d];
        int *cores =
            arena_alloc(arena, domain->span.count, sizeof *cores); /* the free ones first */
        int free_count = 0, back = domain->span.count;
        for (int core = domain->span.first; core < domain->span.first + domain->span.count; core++)
            cores[taken[core] ? --back : free_count++] = core;

        long long gpu_ranks = domain->shares.count, used = quota(&domains, domain) * gpu_ranks;
        used = used < free_count ? used : free_count;
        for (int i = 0; i < gpu_ranks; i++) {
            int first = (int)(used < gpu_ranks ? i % domain->span.count : i * used / gpu_ranks);
            int end = used < gpu_ranks ? first + 1 : (int)((i + 1) * used / gpu_ranks);
            result[domain->shares.items[i]] = (struct number_set){cores + first, end - first};
            for (int j = first; j < end; j++)
                taken[cores[j]] = true;
        }
    }
    return result;
}

/* Higher is better. One fabric for all ranks matters more than a short way to it. */
static int merit(const struct pci_device *gpu, const struct pci_device *nic)
{
    enum { DEEPER_THAN_ANY_TREE = 1024 };
    int common = 0;
    while (gpu && common < gpu->depth && common < nic->depth &&
           gpu->path[common] == nic->path[common])
        common++;
    return (2 * !nic->is_down + nic->is_infiniband) * DEEPER_THAN_ANY_TREE + common;
}

static struct number_set best_nics(struct arena *arena, const struct topology *topology,
                                   const struct gpu *gpu)
{
    const struct pci_device *device = topology_find(topology, gpu);
    struct number_set best = {0};
    int best_merit = 0;
    for (int i = 0; i < topology->nic_count; i++)
        if (merit(device, &topology->nics[i]) > best_merit)
            best_merit = merit(device, &topology->nics[i]);
    for (int i = 0; i < topology->nic_count; i++)
        if (merit(device, &topology->nics[i]) == best_merit)
            number_set_add(arena, &best, i);
    return best;
}

const struct pci_device **partition_nics(struct arena *arena, const struct topology *topology,
                                         const struct gpu_group *shares, int count)
{
    const struct pci_device **cards = arena_alloc(arena, count, sizeof(const struct pci_device *));
    struct number_set *equals = arena_alloc(arena, count, sizeof *equals);
    int *loads = arena_alloc(arena, topology->nic_count, sizeof *loads);
    for (int share = 0; share < count; share++)
        if (shares[share].count)
            equals[share] = best_nics(arena, topology, shares[share].gpus[0]);

    /* Seats with fewer cards to choose from go first, so that the others can even the loads out. */
    for (int choices = 1; choices <= topology->nic_count; choices++) {
        for (int share = 0; share < count; share++) {
            if (equals[share].count != choices)
                continue;
            int best = equals[share].items[0];
            for (int i = 1; i < choices; i++)
                best = loads[equals[share].items[i]] < loads[best] ? equals[share].items[i] : best;
            loads[best]++;
            cards[share] = &topology->nics[best];
        }
    }
    return cards;
}
