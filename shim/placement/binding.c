#include "binding.h"

#include "cards.h"
#include "partition.h"
#include "util/text.h"

#include <string.h>

static bool names_cores(const struct list *exports)
{
    for (int i = 0; i < exports->item_count; i++)
        if (!text_is_pattern(exports->items[i].name, EXPORT_LETTERS_BUT_CORES))
            return true;
    return false;
}

enum key locality_needed_by(const struct settings *settings, const struct gpu_groups *groups)
{
    for (enum key key = KEY_CPUS; key <= KEY_THREADS; key++)
        if (settings->of[key].word != LOCALITY_KEEP)
            return key;
    return groups->policy == POLICY_NEAREST      ? KEY_POLICY
           : names_cores(&settings->exports)     ? KEY_EXPORT
           : names_cores(&settings->cpu_exports) ? KEY_CPU_EXPORT
                                                 : KEY_COUNT;
}

static bool drop_list(struct arena *arena, const struct locality *locality, enum key key,
                      struct list *list, const char *cause, const char *cure,
                      struct diagnostics *diagnostics)
{
    *list = (struct list){0};
    return settings_skip_or_fail(arena, locality->settings, key, cause, cure, diagnostics);
}

static bool check_numbers(struct arena *arena, const struct locality *locality, enum key key,
                          struct list *list, const struct number_set *existing,
                          struct diagnostics *diagnostics)
{
    const char *what = key == KEY_CPUS ? "CPU" : "NUMA node";
    for (int i = 0; i < list->item_count; i++)
        if (!number_set_contains(existing, list->items[i].number))
            return drop_list(
                arena, locality, key, list,
                arena_printf(arena, "the job has no %s %d on this node", what,
                             list->items[i].number),
                arena_printf(arena, "use %ss from %s", what, number_set_format(arena, existing)),
                diagnostics);
    return true;
}

static const struct pci_device *find_card(const struct topology *topology, const char *name)
{
    for (int i = 0; i < topology->nic_count; i++)
        if (strcmp(topology->nics[i].name, name) == 0)
            return &topology->nics[i];
    return NULL;
}

static bool check_cards(struct arena *arena, struct locality *locality,
                        struct diagnostics *diagnostics)
{
    const struct topology *topology = locality->topology;
    struct text names = text_new(arena);
    for (int i = 0; i < topology->nic_count; i++)
        text_join(&names, ", ", topology->nics[i].name);
    for (int i = 0; i < locality->nics.item_count; i++)
        if (!find_card(topology, locality->nics.items[i].name))
            return drop_list(
                arena, locality, KEY_NIC, &locality->nics,
                arena_printf(arena, "this node has no RDMA card %s",
                             text_quote(arena, locality->nics.items[i].name)),
                arena_printf(arena, "use %s",
                             names.length ? names.data : "keep, since it has none at all"),
                diagnostics);
    return true;
}

/* Where the policy and the local size fix every rank's GPU, each rank has an entry. Otherwise each
 * group gets as many as its fair load, and the CPU-only ranks follow. */
static void lay_out_groups(struct arena *arena, struct locality *locality,
                           const struct gpu_groups *groups, const struct rank *rank)
{
    struct policy_choice own = policy_apply(arena, groups, rank, NULL);
    if (!policy_needs_claim(own.policy) && rank->local < rank->local_size) {
        for (int local = 0; local < rank->local_size; local++) {
            struct rank peer = rank_peer(rank, local);
            struct policy_choice choice = policy_apply(arena, groups, &peer, NULL);
            ARENA_PUSH(arena, locality->rank_groups, locality->rank_count,
                       choice.count ? groups->items[choice.candidates[0].group]
                                    : (struct gpu_group){0});
        }
        return;
    }
    locality->group_count = groups->count;
    locality->ranks_per_group = own.gpu_ranks > 0 ? (own.gpu_ranks - 1) / groups->count + 1 : 1;
    for (int i = 0; i < groups->count * locality->ranks_per_group; i++)
        ARENA_PUSH(arena, locality->rank_groups, locality->rank_count,
                   groups->items[i % groups->count]);
    if (own.gpu_ranks < rank->local_size)
        ARENA_PUSH(arena, locality->rank_groups, locality->rank_count, (struct gpu_group){0});
}

static struct number_set *cores_for(struct arena *arena, const struct locality *locality,
                                    const struct gpu_group *rank_groups, int count)
{
    int word = locality->settings->of[KEY_CPUS].word;
    return (word == CPUS_NUMA   ? partition_numa_nodes
            : word == CPUS_FILL ? partition_cores_filling
                                : partition_cores)(arena, locality->topology, rank_groups, count);
}

bool locality_build(struct arena *arena, struct locality *locality, const struct topology *topology,
                    const struct settings *settings, const struct gpu_groups *groups,
                    const struct rank *rank, struct diagnostics *diagnostics)
{
    *locality = (struct locality){.topology = topology,
                                  .settings = settings,
                                  .gpu_groups = groups->count,
                                  .counts_cores = settings->of[KEY_THREADS].word != THREADS_KEEP ||
                                                  names_cores(&settings->exports) ||
                                                  names_cores(&settings->cpu_exports)};
    if (!topology)
        return true;
    locality->cpus = settings_list(arena, settings, KEY_CPUS);
    locality->memory = settings_list(arena, settings, KEY_MEMORY);
    locality->nics = settings_list(arena, settings, KEY_NIC);

    struct number_set cpus = topology_all_cpus(arena, topology);
    if (!check_numbers(arena, locality, KEY_CPUS, &locality->cpus, &cpus, diagnostics) ||
        !check_numbers(arena, locality, KEY_MEMORY, &locality->memory, &topology->numa,
                       diagnostics) ||
        !check_cards(arena, locality, diagnostics))
        return false;

    bool near_cpus = settings->of[KEY_CPUS].word >= LOCALITY_NEAR;
    bool near_nic = settings->of[KEY_NIC].word == LOCALITY_NEAR;
    if (near_cpus || near_nic)
        lay_out_groups(arena, locality, groups, rank);
    if (near_cpus)
        locality->cores = cores_for(arena, locality, locality->rank_groups, locality->rank_count);
    if (near_nic)
        locality->cards =
            cards_for_gpus(arena, topology, locality->rank_groups, locality->rank_count);
    return true;
}

const int *locality_distances(struct arena *arena, const struct locality *locality,
                              const struct gpu_groups *groups, const struct number_set *cpus)
{
    if (!locality->topology || groups->policy != POLICY_NEAREST)
        return NULL;
    struct number_set cores = topology_cores_of(arena, locality->topology, cpus);
    int *distances = arena_alloc(arena, groups->count, sizeof *distances);
    for (int i = 0; i < groups->count; i++)
        distances[i] = topology_distance(locality->topology, &cores, groups->items[i]);
    return distances;
}

static int index_of(const struct locality *locality, const struct rank *rank,
                    struct gpu_group group, struct claim claim)
{
    if (!locality->ranks_per_group)
        return rank->local;
    if (group.count)
        return claim.slot % locality->ranks_per_group * locality->group_count + claim.group;
    return locality->rank_groups[locality->rank_count - 1].count ? UNKNOWN
                                                                 : locality->rank_count - 1;
}

/* The rank's entry in a list with one per local rank. Empty if there is no such list. */
static struct list_entry own_entry(struct arena *arena, const struct locality *locality,
                                   enum key key, const struct list *list, const struct rank *rank,
                                   struct diagnostics *diagnostics)
{
    if (list->entry_count == 1 || (list->entry_count && rank->local != UNKNOWN))
        return list->entries[list->entry_count == 1 ? 0 : rank->local % list->entry_count];
    if (list->entry_count)
        diagnostics_note(diagnostics, "skipped",
                         arena_printf(arena, "%s is skipped: this process has no local rank",
                                      settings_cite(arena, locality->settings, key)),
                         NULL);
    return (struct list_entry){0};
}

/* The NUMA nodes of those of the cores that lie in the span; failing any, of the whole span. None
 * if that narrows nothing, and would not interleave either. */
static struct number_set memory_within(struct arena *arena, const struct locality *locality,
                                       struct span span, const struct number_set *cores)
{
    const struct topology *topology = locality->topology;
    struct number_set near = {0}, own = {0}, all = {0};
    for (int core = 0; core < topology->core_count; core++) {
        bool is_near = core >= span.first && core < span.first + span.count;
        int numa = topology->cores[core].numa;
        if (!all.count || all.items[all.count - 1] != numa)
            number_set_add(arena, &all, numa);
        if (is_near)
            number_set_add(arena, number_set_contains(cores, core) ? &own : &near, numa);
    }
    near = own.count ? own : near;
    number_set_sort(&near);
    number_set_sort(&all);
    bool interleaves = locality->settings->of[KEY_MEMORY_POLICY].word == MEMORY_INTERLEAVE;
    return near.count > 1 && near.count == all.count && !interleaves ? (struct number_set){0}
                                                                     : near;
}

static void add_card(struct arena *arena, struct binding *binding, const struct pci_device *card)
{
    string_list_add(arena, &binding->nics, card->name);
    binding->ucx_devices =
        arena_printf(arena, "%s%s%s:%d", binding->ucx_devices ? binding->ucx_devices : "",
                     binding->ucx_devices ? "," : "", card->name, card->port);
}

static void note_if_far(struct arena *arena, const struct locality *locality,
                        struct gpu_group group, const struct number_set *cores,
                        struct diagnostics *diagnostics)
{
    const struct topology *topology = locality->topology;
    struct span span = topology_span(topology, group);
    if (!cores->count || number_set_count_below(cores, span.first + span.count) >
                             number_set_count_below(cores, span.first))
        return;
    bool may_move_gpu = locality->settings->of[KEY_CPUS].word == LOCALITY_KEEP &&
                        locality->settings->of[KEY_POLICY].word != POLICY_NEAREST;
    diagnostics_note(diagnostics, "far",
                     arena_printf(arena, "runs on NUMA node %d, far from %s on NUMA node %d",
                                  topology->cores[cores->items[0]].numa,
                                  gpu_label(arena, group.gpus[0]),
                                  topology->cores[span.first].numa),
                     may_move_gpu ? "set cpus = near or policy = nearest" : "set cpus = near");
}

struct binding locality_bind(struct arena *arena, const struct locality *locality,
                             const struct rank *rank, struct gpu_group group,
                             struct gpu_group reach, struct claim claim,
                             const struct number_set *cpus, struct diagnostics *diagnostics)
{
    const struct topology *topology = locality->topology;
    struct binding binding = {0};
    if (!topology)
        return binding;
    int rank_index = index_of(locality, rank, group, claim);

    struct number_set cores = {0};
    if (locality->cores && rank_index != UNKNOWN) {
        cores = reach.count > group.count ? *cores_for(arena, locality, &reach, 1)
                                          : locality->cores[rank_index];
        binding.cpus = topology_cpus_of(arena, topology, &cores);
    } else {
        binding.cpus =
            list_numbers(arena, &locality->cpus,
                         own_entry(arena, locality, KEY_CPUS, &locality->cpus, rank, diagnostics));
        cores = topology_cores_of(arena, topology, binding.cpus.count ? &binding.cpus : cpus);
    }
    note_if_far(arena, locality, group, &cores, diagnostics);

    int memory = locality->settings->of[KEY_MEMORY].word;
    binding.numa =
        memory == LOCALITY_NEAR || memory == MEMORY_LOCAL
            ? memory_within(
                  arena, locality,
                  topology_span(topology, memory == MEMORY_LOCAL ? (struct gpu_group){0} : reach),
                  &cores)
            : list_numbers(
                  arena, &locality->memory,
                  own_entry(arena, locality, KEY_MEMORY, &locality->memory, rank, diagnostics));

    struct list_entry listed =
        own_entry(arena, locality, KEY_NIC, &locality->nics, rank, diagnostics);
    for (int i = listed.first; i < listed.first + listed.count; i++)
        add_card(arena, &binding, find_card(topology, locality->nics.items[i].name));
    const struct pci_device *card =
        locality->cards && !group.count
            ? cards_for_cores(arena, topology, &cores, rank->local > 0 ? rank->local : 0)
            : NULL;
    if (card)
        add_card(arena, &binding, card);
    for (int i = 0;
         locality->cards && rank_index != UNKNOWN && i < locality->cards[rank_index].count; i++)
        add_card(arena, &binding, &topology->nics[locality->cards[rank_index].items[i]]);
    binding.rank_index = rank_index;
    return binding;
}
