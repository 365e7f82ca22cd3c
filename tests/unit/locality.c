#include "unit.h"

#include "common/memory_claim_store.h"
#include "placement/partition.h"

enum { MOST = 16 };

/* Sockets of equal size, with GPUs and cards attached at random. */
struct machine {
    struct topology topology;
    struct node node;
    int sockets, width, socket_of[MOST];
};

static struct pci_device device_on(const struct machine *machine, int socket, const char *pci)
{
    struct pci_device device = {.pci = pci, .name = pci, .ring_count = 2, .depth = 2, .port = 1};
    device.rings = arena_alloc(arena, 2, sizeof(struct span));
    device.path = arena_alloc(arena, 2, sizeof *device.path);
    device.rings[1] = (struct span){0, machine->topology.core_count};
    device.rings[0] =
        socket < 0 ? device.rings[1] : (struct span){socket * machine->width, machine->width};
    device.path[1] = 2 + socket;
    return device;
}

static struct machine *random_machine(const char *config, int most_gpus, bool has_locality)
{
    struct machine *machine = arena_alloc(arena, 1, sizeof *machine);
    struct topology *topology = &machine->topology;
    machine->sockets = 1 + unit_random(4);
    machine->width = 1 + unit_random(12);
    for (int core = 0, count = machine->sockets * machine->width; core < count; core++) {
        struct core next = {.package = core / machine->width, .numa = 8 * (core / machine->width)};
        number_set_add(arena, &next.cpus, core);
        number_set_add(arena, &next.cpus, core + count);
        ARENA_PUSH(arena, topology->cores, topology->core_count, next);
    }
    struct gpu_list gpus = some_gpus(1 + unit_random(most_gpus));
    for (int i = 0; i < gpus.count; i++) {
        machine->socket_of[i] = has_locality ? unit_random(machine->sockets) : -1;
        ARENA_PUSH(arena, topology->gpus, topology->gpu_count,
                   device_on(machine, machine->socket_of[i], gpus.items[i].pci));
    }
    machine->node.config.settings = settings_from(config);
    machine->node.set = gpu_set_build(arena, NULL, &gpus, false, diagnostics);
    ck_assert(gpu_groups_build(arena, &machine->node.groups, &machine->node.config.settings,
                               &machine->node.set, &NO_RANK, SHARED_BY_ALL, diagnostics));
    return machine;
}

/* The placements by local rank. `sockets` says where each is bound, and may be NULL. */
static struct placement *arrive(struct machine *machine, int ranks, const int *order,
                                const int *sockets)
{
    struct node *node = &machine->node;
    struct placement *placements = arena_alloc(arena, ranks, sizeof *placements);
    struct claim_store *store = memory_claim_store_new(arena);
    for (int i = 0; i < ranks; i++) {
        struct rank rank = RANK("t", order[i], ranks, order[i], ranks);
        struct number_set cpus = {0};
        if (sockets)
            number_set_add(arena, &cpus,
                           sockets[order[i]] * machine->width + unit_random(machine->width));
        ck_assert(locality_build(arena, &node->locality, &machine->topology, &node->config.settings,
                                 &node->groups, &rank, diagnostics));
        placements[order[i]] =
            placement_decide(arena, node, &rank, &cpus, store, (struct held_claim){0}, diagnostics);
    }
    return placements;
}

static bool is_even(const int *loads, int gpus, int ranks)
{
    for (int gpu = 0; gpu < gpus; gpu++)
        if (loads[gpu] != ranks / gpus && loads[gpu] != (ranks + gpus - 1) / gpus)
            return false;
    return true;
}

/* Asserts even loads, and returns how many ranks are on another socket than their GPU. */
static int far_ranks(struct machine *machine, int ranks, const int *order, const int *sockets)
{
    struct placement *placements = arrive(machine, ranks, order, sockets);
    int loads[MOST] = {0}, far = 0;
    for (int rank = 0; rank < ranks; rank++) {
        int gpu = placements[rank].group.gpus[0]->index;
        loads[gpu]++;
        far += machine->socket_of[gpu] != sockets[rank];
    }
    ck_assert(is_even(loads, machine->topology.gpu_count, ranks));
    return far;
}

UNIT_EACH(nearest_leaves_no_rank_far_when_ranks_are_spread_like_the_gpus, 200)
{
    unit_seed(_i);
    struct machine *machine = random_machine("policy = nearest", MOST, true);
    int gpus = machine->topology.gpu_count, ranks = 1 + unit_random(4 * gpus);
    int *deal = unit_shuffled(gpus), *sockets = arena_alloc(arena, ranks, sizeof *sockets);
    for (int rank = 0; rank < ranks; rank++)
        sockets[rank] = machine->socket_of[deal[rank % gpus]];
    ck_assert_int_eq(far_ranks(machine, ranks, unit_shuffled(ranks), sockets), 0);
}

/* Whether any even assignment at all leaves no rank far. */
static bool can_all_be_near(const struct machine *machine, int ranks, const int *sockets)
{
    int gpus = machine->topology.gpu_count, assignments = 1;
    for (int rank = 0; rank < ranks; rank++)
        assignments *= gpus;
    for (int assignment = 0; assignment < assignments; assignment++) {
        int loads[MOST] = {0}, far = 0;
        for (int rank = 0, digits = assignment; rank < ranks; rank++, digits /= gpus) {
            loads[digits % gpus]++;
            far += machine->socket_of[digits % gpus] != sockets[rank];
        }
        if (!far && is_even(loads, gpus, ranks))
            return true;
    }
    return false;
}

UNIT_EACH(nearest_agrees_with_exhaustive_search_in_every_order_of_arrival, 120)
{
    enum { MOST_RANKS = 5 };
    unit_seed(_i);
    struct machine *machine = random_machine("policy = nearest", 4, true);
    int ranks = 1 + unit_random(MOST_RANKS), sockets[MOST_RANKS] = {0}, orders = 1;
    for (int rank = 0; rank < ranks; rank++) {
        sockets[rank] = machine->socket_of[unit_random(machine->topology.gpu_count)];
        orders *= rank + 1;
    }
    bool possible = can_all_be_near(machine, ranks, sockets);
    for (int number = 0; number < orders; number++) {
        int order[MOST_RANKS] = {0};
        for (int i = 0, digits = number; i < ranks; digits /= ++i) {
            order[i] = order[digits % (i + 1)];
            order[digits % (i + 1)] = i;
        }
        ck_assert_int_eq(far_ranks(machine, ranks, order, sockets) == 0, possible);
    }
}

UNIT_EACH(near_cores_are_local_whole_and_unshared_where_they_suffice, 300)
{
    unit_seed(_i);
    struct machine *machine =
        random_machine(arena_printf(arena, "cpus = near\nmemory = near\nmethod = mask\npolicy = %s",
                                    policy_name(_i % 4)),
                       8, _i % 5);
    int cores = machine->topology.core_count,
        ranks = 1 + unit_random(3 * machine->topology.gpu_count);
    struct placement *placements = arrive(machine, ranks, unit_shuffled(ranks), NULL);
    int *users = arena_alloc(arena, cores, sizeof *users), crowd[MOST] = {0};
    for (int rank = 0; rank < ranks; rank++) {
        const struct binding *binding = &placements[rank].binding;
        int socket = machine->socket_of[placements[rank].group.gpus[0]->index];
        crowd[socket + 1]++;
        ck_assert(binding->cpus.count >= 2);
        ck_assert(socket < 0 || (binding->numa.count == 1 && binding->numa.items[0] == 8 * socket));
        for (int i = 0; i < binding->cpus.count / 2; i++) {
            int core = binding->cpus.items[i];
            ck_assert(core < cores && number_set_contains(&binding->cpus, core + cores));
            ck_assert(socket < 0 || core / machine->width == socket);
            users[core]++;
        }
    }
    for (int core = 0; core < cores; core++)
        if (_i % 5 ? crowd[core / machine->width + 1] <= machine->width : ranks <= cores)
            ck_assert_int_le(users[core], 1);
}

UNIT(a_cpu_only_rank_gets_cores_of_its_own)
{
    struct machine *machine = NULL;
    do
        machine = random_machine("cpus = near\nmap = none,0,0", 1, true);
    while (machine->sockets != 1 || machine->width != 6);
    struct placement *placements = arrive(machine, 3, (int[]){0, 1, 2}, NULL);
    ck_assert_str_eq(number_set_format(arena, &placements[0].binding.cpus), "0-1,6-7");
    ck_assert_str_eq(number_set_format(arena, &placements[2].binding.cpus), "4-5,10-11");
}

UNIT_EACH(cards_are_up_then_infiniband_then_near_and_evenly_shared, 200)
{
    unit_seed(_i);
    struct machine *machine = random_machine("nic = near", 8, true);
    struct topology *topology = &machine->topology;
    int cards = 1 + unit_random(5), ranks = 1 + unit_random(24), loads[MOST] = {0}, socket_of[MOST];
    for (int i = 0; i < cards; i++) {
        socket_of[i] = unit_random(machine->sockets);
        struct pci_device card = device_on(machine, socket_of[i], arena_printf(arena, "%d", i));
        card.is_infiniband = unit_random(3);
        card.is_down = !unit_random(4);
        ARENA_PUSH(arena, topology->nics, topology->nic_count, card);
    }
    struct placement *placements = arrive(machine, ranks, unit_shuffled(ranks), NULL);
    for (int rank = 0; rank < ranks; rank++) {
        int own = placements[rank].binding.nics.items[0][0] - '0', merits[MOST] = {0};
        for (int i = 0; i < cards; i++)
            merits[i] = 4 * !topology->nics[i].is_down + 2 * topology->nics[i].is_infiniband +
                        (socket_of[i] == machine->socket_of[placements[rank].group.gpus[0]->index]);
        for (int i = 0; i < cards; i++)
            ck_assert_int_ge(merits[own], merits[i]);
        loads[own]++;
    }
    for (int i = 0; i < cards * cards; i++) {
        const struct pci_device *a = &topology->nics[i / cards], *b = &topology->nics[i % cards];
        if (a->path[1] == b->path[1] && a->is_down == b->is_down &&
            a->is_infiniband == b->is_infiniband)
            ck_assert_int_le(loads[i / cards], loads[i % cards] + 1);
    }
}
