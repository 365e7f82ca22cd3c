#include "locality.h"

#include "share.h"
#include "text.h"

#include <string.h>

enum key locality_needed_by(const struct settings *settings, const struct scheme *scheme)
{
    for (enum key key = KEY_CPUS; key <= KEY_NIC; key++)
        if (settings->of[key].word != LOCALITY_KEEP)
            return key;
    return scheme->policy == POLICY_NEAREST ? KEY_POLICY : KEY_COUNT;
}

static bool check_numbers(const struct locality *locality, enum key key, const struct list *list,
                          const struct numbers *existing, struct notes *notes)
{
    const char *what = key == KEY_CPUS ? "CPU" : "NUMA node";
    for (int i = 0; i < list->item_count; i++)
        if (!numbers_contain(existing, list->items[i].number))
            return notes_fail(notes, "%s: the job has no %s %d on this node; use %ss from %s",
                              settings_cite(notes->arena, locality->settings, key), what,
                              list->items[i].number, what, numbers_format(notes->arena, existing));
    return true;
}

static const struct pci_device *find_card(const struct topology *topology, const char *name)
{
    for (int i = 0; i < topology->nic_count; i++)
        if (strcmp(topology->nics[i].name, name) == 0)
            return &topology->nics[i];
    return NULL;
}

static bool check_cards(const struct locality *locality, struct notes *notes)
{
    const struct topology *topology = locality->topology;
    struct text names = text_new(notes->arena);
    for (int i = 0; i < topology->nic_count; i++)
        text_join(&names, ", ", topology->nics[i].name);
    for (int i = 0; i < locality->nics.item_count; i++)
        if (!find_card(topology, locality->nics.items[i].name))
            return notes_fail(notes, "%s: this node has no RDMA card %s; use %s",
                              settings_cite(notes->arena, locality->settings, KEY_NIC),
                              text_quote(notes->arena, locality->nics.items[i].name),
                              names.length ? names.data : "keep, since it has none at all");
    return true;
}

/* Where the policy and the local size fix every rank's GPU, those are the seats. Otherwise each
 * group gets as many as its share can be, and the CPU-only ranks follow. */
static void seat_ranks(struct arena *arena, struct locality *locality, const struct scheme *scheme,
                       const struct rank *rank)
{
    struct choice own = choose(arena, scheme, rank, NULL);
    if (!policy_needs_claim(own.policy) && rank->local < rank->local_size) {
        for (int local = 0; local < rank->local_size; local++) {
            struct rank peer = rank_peer(rank, local);
            struct choice choice = choose(arena, scheme, &peer, NULL);
            ARENA_PUSH(arena, locality->seats, locality->seat_count,
                       choice.count ? scheme->groups[choice.candidates[0].group]
                                    : (struct group){0});
        }
        return;
    }
    locality->group_count = scheme->group_count;
    locality->seats_per_group = own.sharers > 0 ? (own.sharers - 1) / scheme->group_count + 1 : 1;
    for (int i = 0; i < scheme->group_count * locality->seats_per_group; i++)
        ARENA_PUSH(arena, locality->seats, locality->seat_count,
                   scheme->groups[i % scheme->group_count]);
    if (own.sharers < rank->local_size)
        ARENA_PUSH(arena, locality->seats, locality->seat_count, (struct group){0});
}

bool locality_build(struct locality *locality, const struct topology *topology,
                    const struct settings *settings, const struct scheme *scheme,
                    const struct rank *rank, struct notes *notes)
{
    struct arena *arena = notes->arena;
    *locality = (struct locality){.topology = topology, .settings = settings};
    if (!topology)
        return true;
    locality->cpus = settings_list(arena, settings, KEY_CPUS);
    locality->memory = settings_list(arena, settings, KEY_MEMORY);
    locality->nics = settings_list(arena, settings, KEY_NIC);

    struct numbers cpus = topology_all_cpus(arena, topology);
    if (!check_numbers(locality, KEY_CPUS, &locality->cpus, &cpus, notes) ||
        !check_numbers(locality, KEY_MEMORY, &locality->memory, &topology->numa, notes) ||
        !check_cards(locality, notes))
        return false;

    bool near_cpus = settings->of[KEY_CPUS].word == LOCALITY_NEAR;
    bool near_nic = settings->of[KEY_NIC].word == LOCALITY_NEAR;
    if (near_cpus || near_nic)
        seat_ranks(arena, locality, scheme, rank);
    if (near_cpus)
        locality->cores = share_cores(arena, topology, locality->seats, locality->seat_count);
    if (near_nic)
        locality->cards = share_nics(arena, topology, locality->seats, locality->seat_count);
    return true;
}

const int *locality_distances(struct arena *arena, const struct locality *locality,
                              const struct scheme *scheme, const struct numbers *cpus)
{
    if (!locality->topology || scheme->policy != POLICY_NEAREST)
        return NULL;
    struct numbers cores = topology_cores_of(arena, locality->topology, cpus);
    int *distances = arena_alloc(arena, scheme->group_count, sizeof *distances);
    for (int i = 0; i < scheme->group_count; i++)
        distances[i] = topology_distance(locality->topology, &cores, scheme->groups[i]);
    return distances;
}

static int seat_of(const struct locality *locality, const struct rank *rank, struct group group,
                   struct claim claim)
{
    if (!locality->seats_per_group)
        return rank->local;
    if (group.count)
        return claim.slot % locality->seats_per_group * locality->group_count + claim.group;
    return locality->seats[locality->seat_count - 1].count ? UNKNOWN : locality->seat_count - 1;
}

/* The rank's entry in a list with one per local rank. Empty if there is no such list. */
static struct list_entry own_entry(const struct locality *locality, enum key key,
                                   const struct list *list, const struct rank *rank,
                                   struct notes *notes)
{
    if (list->entry_count == 1 || (list->entry_count && rank->local != UNKNOWN))
        return list->entries[list->entry_count == 1 ? 0 : rank->local % list->entry_count];
    if (list->entry_count)
        notes_add(notes, NOTE_REPORT, "%s is skipped: this process has no local rank",
                  settings_cite(notes->arena, locality->settings, key));
    return (struct list_entry){0};
}

/* The GPU's NUMA nodes; of several, those that the rank runs on. None if that narrows nothing. */
static struct numbers near_memory(struct arena *arena, const struct topology *topology,
                                  struct group group, const struct numbers *cores)
{
    struct span span = topology_span(topology, group);
    struct numbers near = {0}, own = {0}, all = {0};
    for (int core = 0; core < topology->core_count; core++) {
        bool is_near = core >= span.first && core < span.first + span.count;
        int numa = topology->cores[core].numa;
        if (!all.count || all.items[all.count - 1] != numa)
            numbers_add(arena, &all, numa);
        if (is_near)
            numbers_add(arena, numbers_contain(cores, core) ? &own : &near, numa);
    }
    near = own.count ? own : near;
    numbers_settle(&near);
    numbers_settle(&all);
    return near.count > 1 && near.count == all.count ? (struct numbers){0} : near;
}

static void add_card(struct arena *arena, struct binding *binding, const struct pci_device *card)
{
    names_add(arena, &binding->nics, card->name);
    binding->ucx_devices =
        arena_printf(arena, "%s%s%s:%d", binding->ucx_devices ? binding->ucx_devices : "",
                     binding->ucx_devices ? "," : "", card->name, card->port);
}

static void note_if_far(const struct locality *locality, struct group group,
                        const struct numbers *cores, struct notes *notes)
{
    const struct topology *topology = locality->topology;
    struct span span = topology_span(topology, group);
    if (!cores->count ||
        numbers_below(cores, span.first + span.count) > numbers_below(cores, span.first))
        return;
    bool may_move_gpu = locality->settings->of[KEY_CPUS].word == LOCALITY_KEEP &&
                        locality->settings->of[KEY_POLICY].word != POLICY_NEAREST;
    notes_add(notes, NOTE_REPORT,
              "runs on NUMA node %d, far from %s on NUMA node %d; set cpus = near%s",
              topology->cores[cores->items[0]].numa, gpu_label(notes->arena, group.gpus[0]),
              topology->cores[span.first].numa, may_move_gpu ? " or policy = nearest" : "");
}

struct binding locality_bind(const struct locality *locality, const struct rank *rank,
                             struct group group, struct claim claim, const struct numbers *cpus,
                             struct notes *notes)
{
    struct arena *arena = notes->arena;
    const struct topology *topology = locality->topology;
    struct binding binding = {0};
    if (!topology)
        return binding;
    int seat = seat_of(locality, rank, group, claim);

    struct numbers cores = {0};
    if (locality->cores && seat != UNKNOWN) {
        cores = locality->cores[seat];
        binding.cpus = topology_cpus_of(arena, topology, &cores);
    } else {
        binding.cpus = list_numbers(arena, &locality->cpus,
                                    own_entry(locality, KEY_CPUS, &locality->cpus, rank, notes));
        cores = topology_cores_of(arena, topology, binding.cpus.count ? &binding.cpus : cpus);
    }
    note_if_far(locality, group, &cores, notes);

    binding.numa =
        locality->settings->of[KEY_MEMORY].word == LOCALITY_NEAR
            ? near_memory(arena, topology, group, &cores)
            : list_numbers(arena, &locality->memory,
                           own_entry(locality, KEY_MEMORY, &locality->memory, rank, notes));

    struct list_entry listed = own_entry(locality, KEY_NIC, &locality->nics, rank, notes);
    for (int i = listed.first; i < listed.first + listed.count; i++)
        add_card(arena, &binding, find_card(topology, locality->nics.items[i].name));
    if (locality->cards && seat != UNKNOWN && locality->cards[seat])
        add_card(arena, &binding, locality->cards[seat]);
    return binding;
}
