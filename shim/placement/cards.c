#include "cards.h"

/* Nodes with NVSwitches have slow InfiniBand ports that only manage those. */
static bool is_slow(const struct topology *topology, const struct pci_device *nic)
{
    enum { SLOW_FACTOR = 8 };
    for (int i = 0; nic->link_speed > 0 && i < topology->nic_count; i++)
        if (!topology->nics[i].is_down &&
            nic->link_speed * SLOW_FACTOR < topology->nics[i].link_speed)
            return true;
    return false;
}

static int common_depth(const struct pci_device *gpu, const struct pci_device *nic)
{
    int common = 0;
    while (gpu && common < gpu->depth && common < nic->depth &&
           gpu->path[common] == nic->path[common])
        common++;
    return common;
}

/* How many of the card's rings hold none of the cores. */
static int rings_missed(const struct number_set *cores, const struct pci_device *nic)
{
    int missed = 0;
    while (missed < nic->ring_count &&
           number_set_count_below(cores, nic->rings[missed].first + nic->rings[missed].count) ==
               number_set_count_below(cores, nic->rings[missed].first))
        missed++;
    return cores->count ? missed : 0;
}

/* Nearest to `gpu`, or else to `cores`. One fabric for all ranks matters more than a short way to
 * it. */
static struct number_set best_nics(struct arena *arena, const struct topology *topology,
                                   const struct pci_device *gpu, const struct number_set *cores)
{
    enum { DEEPER_THAN_ANY_TREE = 1024 };
    struct number_set best = {0};
    int best_merit = 0;
    for (int i = 0; i < topology->nic_count; i++) {
        const struct pci_device *nic = &topology->nics[i];
        int kind = 4 * !nic->is_down + 2 * !is_slow(topology, nic) + nic->is_infiniband;
        int merit = (kind + 1) * DEEPER_THAN_ANY_TREE +
                    (cores ? -rings_missed(cores, nic) : common_depth(gpu, nic));
        if (merit > best_merit)
            best = (struct number_set){0};
        if (merit >= best_merit) {
            best_merit = merit;
            number_set_add(arena, &best, i);
        }
    }
    return best;
}

const struct pci_device *cards_for_cores(struct arena *arena, const struct topology *topology,
                                         const struct number_set *cores, int turn)
{
    struct number_set best = best_nics(arena, topology, NULL, cores);
    return best.count ? &topology->nics[best.items[turn % best.count]] : NULL;
}

struct number_set *cards_for_gpus(struct arena *arena, const struct topology *topology,
                                  const struct gpu_group *rank_groups, int count)
{
    struct card_request {
        int rank_index, card;
        struct number_set equals;
    } *gpus = NULL;
    int gpu_count = 0, *loads = arena_alloc(arena, topology->nic_count, sizeof *loads);
    for (int rank_index = 0; rank_index < count; rank_index++)
        for (int i = 0; topology->nic_count && i < rank_groups[rank_index].count; i++)
            ARENA_PUSH(
                arena, gpus, gpu_count,
                (struct card_request){
                    rank_index, 0,
                    best_nics(arena, topology,
                              topology_find(topology, rank_groups[rank_index].gpus[i]), NULL)});
    /* GPUs with fewer cards to choose from go first, so that the others can even the loads out. */
    for (int choices = 1; choices <= topology->nic_count; choices++) {
        for (int gpu = 0; gpu < gpu_count; gpu++) {
            const struct number_set *equals = &gpus[gpu].equals;
            if (equals->count != choices)
                continue;
            int best = equals->items[0];
            for (int i = 1; i < choices; i++)
                best = loads[equals->items[i]] < loads[best] ? equals->items[i] : best;
            loads[gpus[gpu].card = best]++;
        }
    }
    struct number_set *cards = arena_alloc(arena, count, sizeof *cards);
    for (int gpu = 0; gpu < gpu_count; gpu++) {
        struct number_set *own = &cards[gpus[gpu].rank_index];
        int i = 0;
        while (i < own->count && own->items[i] != gpus[gpu].card)
            i++;
        if (i == own->count)
            number_set_add(arena, own, gpus[gpu].card);
    }
    return cards;
}
