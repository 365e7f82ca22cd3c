#include "share.h"

#include <limits.h>
#include <stdlib.h>

/* The seats that are nearest to the same cores. */
struct domain {
    struct span span;
    struct numbers seats;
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
                                   const struct group *seats, int count)
{
    struct domains domains = {0};
    for (int seat = 0; seat < count; seat++) {
        struct domain wanted = {.span = topology_span(topology, seats[seat])};
        int i = 0;
        while (i < domains.count && narrowest_first(&domains.items[i], &wanted) != 0)
            i++;
        if (i == domains.count)
            ARENA_PUSH(arena, domains.items, domains.count, wanted);
        numbers_add(arena, &domains.items[i].seats, seat);
    }
    if (domains.count)
        qsort(domains.items, domains.count, sizeof(struct domain), narrowest_first);
    return domains;
}

/* The most cores a seat here may take and still leave as many for each seat of a wider domain. */
static int quota(const struct domains *domains, const struct domain *domain)
{
    int most = domain->span.count;
    for (const struct domain *wider = domain + 1; wider < domains->items + domains->count;
         wider++) {
        if (!encloses(wider->span, domain->span))
            continue;
        int seats = wider->seats.count;
        for (const struct domain *inner = domains->items; inner < wider; inner++)
            seats += encloses(wider->span, inner->span) ? inner->seats.count : 0;
        most = wider->span.count / seats < most ? wider->span.count / seats : most;
    }
    return most ? most : 1;
}

struct numbers *share_cores(struct arena *arena, const struct topology *topology,
                            const struct group *seats, int count)
{
    struct numbers *shares = arena_alloc(arena, count, sizeof *shares);
    bool *taken = arena_alloc(arena, topology->core_count, sizeof *taken);
    struct domains domains = find_domains(arena, topology, seats, count);
    for (int d = 0; d < domains.count; d++) {
        const struct domain *domain = &domains.items[d];
        int *cores =
            arena_alloc(arena, domain->span.count, sizeof *cores); /* the free ones first */
        int free_count = 0, back = domain->span.count;
        for (int core = domain->span.first; core < domain->span.first + domain->span.count; core++)
            cores[taken[core] ? --back : free_count++] = core;

        long long sharers = domain->seats.count, used = quota(&domains, domain) * sharers;
        used = used < free_count ? used : free_count;
        for (int i = 0; i < sharers; i++) {
            int first = (int)(used < sharers ? i % domain->span.count : i * used / sharers);
            int end = used < sharers ? first + 1 : (int)((i + 1) * used / sharers);
            shares[domain->seats.items[i]] = (struct numbers){cores + first, end - first};
            for (int j = first; j < end; j++)
                taken[cores[j]] = true;
        }
    }
    return shares;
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

static struct numbers best_nics(struct arena *arena, const struct topology *topology,
                                const struct gpu *gpu)
{
    const struct pci_device *device = topology_find(topology, gpu);
    struct numbers best = {0};
    int best_merit = 0;
    for (int i = 0; i < topology->nic_count; i++)
        if (merit(device, &topology->nics[i]) > best_merit)
            best_merit = merit(device, &topology->nics[i]);
    for (int i = 0; i < topology->nic_count; i++)
        if (merit(device, &topology->nics[i]) == best_merit)
            numbers_add(arena, &best, i);
    return best;
}

const struct pci_device **share_nics(struct arena *arena, const struct topology *topology,
                                     const struct group *seats, int count)
{
    const struct pci_device **cards = arena_alloc(arena, count, sizeof(const struct pci_device *));
    struct numbers *equals = arena_alloc(arena, count, sizeof *equals);
    int *loads = arena_alloc(arena, topology->nic_count, sizeof *loads);
    for (int seat = 0; seat < count; seat++)
        if (seats[seat].count)
            equals[seat] = best_nics(arena, topology, seats[seat].gpus[0]);

    /* Seats with fewer cards to choose from go first, so that the others can even the loads out. */
    for (int choices = 1; choices <= topology->nic_count; choices++) {
        for (int seat = 0; seat < count; seat++) {
            if (equals[seat].count != choices)
                continue;
            int best = equals[seat].items[0];
            for (int i = 1; i < choices; i++)
                best = loads[equals[seat].items[i]] < loads[best] ? equals[seat].items[i] : best;
            loads[best]++;
            cards[seat] = &topology->nics[best];
        }
    }
    return cards;
}
