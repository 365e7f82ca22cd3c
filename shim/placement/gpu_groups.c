#include "gpu_groups.h"

#include "util/text.h"

struct builder {
    struct arena *arena;
    struct gpu_groups *groups;
    const struct settings *settings;
    const struct gpu_set *set;
    struct diagnostics *diagnostics;
};

struct misfit {
    const char *cause, *cure; /* both NULL if the setting fits */
};

static bool skip_or_fail(const struct builder *builder, enum key key, struct misfit misfit)
{
    return settings_skip_or_fail(builder->arena, builder->settings, key, misfit.cause, misfit.cure,
                                 builder->diagnostics);
}

static struct misfit check_instances(const struct builder *builder, struct gpu_group group)
{
    if (builder->groups->sharing == SHARED_BY_NONE || gpu_set_can_show(builder->set, group))
        return (struct misfit){0};
    return (struct misfit){builder->set->sees_one_instance
                               ? "before driver 570, a process can use only one MIG instance"
                               : "a process can use only one compute instance of a MIG GPU "
                                 "instance, and no whole GPU beside it",
                           "give each rank one"};
}

/* Where the scheduler gave this rank one GPU, none, or a list of its own, nothing is left to
 * choose. */
static bool is_already_chosen(const struct builder *builder)
{
    const struct gpu_set *set = builder->set;
    return !set->granted.count || builder->groups->sharing == SHARED_BY_NONE ||
           (set->source == SET_INHERITED && set->granted.count == 1);
}

/* For a list of GPUs, where is_already_chosen. A file or a variable may be meant for other jobs. */
static void drop(const struct builder *builder, enum key key, const struct list *list)
{
    const struct value *value = &builder->settings->of[key];
    bool names_another = false;
    for (int i = 0; i < list->item_count; i++)
        names_another |= list->items[i].name
                             ? !gpu_list_find_uuid(&builder->set->granted, list->items[i].name,
                                                   &(const struct gpu *){NULL})
                             : list->items[i].number;
    if (names_another && builder->set->granted.count && value->origin.layer == LAYER_FLAG)
        diagnostics_advise(
            builder->diagnostics, SCOPE_SOME_RANKS, "flag-dropped",
            arena_printf(builder->arena,
                         "%s is dropped, since the rank's " VISIBLE_VARIABLE
                         " leaves nothing to choose",
                         value->origin.name),
            (struct cure){.advice =
                              "leave the flag out, or let each rank see all of the job's GPUs"});
}

/* Adds the item's GPU to the group. */
static struct misfit resolve(const struct builder *builder, struct list_item item,
                             struct gpu_group within, struct gpu_group *group)
{
    struct arena *arena = builder->arena;
    const struct gpu *gpu = NULL;
    if (item.name) {
        int matches = gpu_list_find_uuid(&builder->set->granted, item.name, &gpu);
        if (matches != 1)
            return (struct misfit){
                arena_printf(arena, "%s of the job's GPUs has a UUID that starts with %s",
                             matches ? "more than one" : "none", text_quote(arena, item.name)),
                "'gpuaffinity devices' lists them"};
    } else if (item.number < within.count) {
        gpu = within.gpus[item.number];
    } else {
        return (struct misfit){
            arena_printf(arena, "there is no GPU %d among the %d that the job may use on this node",
                         item.number, within.count),
            arena_printf(arena,
                         "use 0 to %d, which count within " VISIBLE_VARIABLE " and then 'devices'",
                         within.count - 1)};
    }
    if (gpu_group_holds(*group, gpu))
        return (struct misfit){arena_printf(arena, "it names %s twice", gpu_label(arena, gpu)),
                               "name it once"};
    gpu_group_add(arena, group, gpu);
    return (struct misfit){0};
}

static bool fit_devices(const struct builder *builder)
{
    struct arena *arena = builder->arena;
    struct gpu_group *usable = &builder->groups->usable, narrowed = {0};
    for (int i = 0; i < builder->set->granted.count; i++)
        gpu_group_add(arena, usable, &builder->set->granted.items[i]);
    struct list devices = settings_list(arena, builder->settings, KEY_DEVICES);
    if (is_already_chosen(builder)) {
        drop(builder, KEY_DEVICES, &devices);
        return true;
    }
    for (int i = 0; i < devices.item_count; i++) {
        struct misfit misfit = resolve(builder, devices.items[i], *usable, &narrowed);
        if (misfit.cause)
            return skip_or_fail(builder, KEY_DEVICES, misfit);
    }
    if (narrowed.count)
        *usable = narrowed;
    return true;
}

static bool fit_map(const struct builder *builder)
{
    struct arena *arena = builder->arena;
    struct gpu_groups *groups = builder->groups;
    struct list map = settings_list(arena, builder->settings, KEY_MAP);
    struct gpu_group *entries = arena_alloc(arena, map.entry_count, sizeof *entries);
    if (is_already_chosen(builder))
        drop(builder, KEY_MAP, &map);
    for (int i = 0; i < map.entry_count; i++) {
        struct list_entry entry = map.entries[i];
        if (entry.count && is_already_chosen(builder)) {
            static const struct gpu *none;
            entries[i] = groups->usable.count ? groups->usable : (struct gpu_group){&none, 1};
            continue;
        }
        for (int j = entry.first; j < entry.first + entry.count; j++) {
            struct misfit misfit = resolve(builder, map.items[j], groups->usable, &entries[i]);
            misfit = misfit.cause ? misfit : check_instances(builder, entries[i]);
            if (misfit.cause)
                return skip_or_fail(builder, KEY_MAP, misfit);
        }
    }
    if (map.entry_count) {
        groups->policy = POLICY_MAP;
        groups->items = entries;
        groups->count = map.entry_count;
    }
    return true;
}

static bool cut_into_groups(const struct builder *builder)
{
    struct gpu_groups *groups = builder->groups;
    int size = groups->sharing == SHARED_BY_NONE && groups->usable.count
                   ? groups->usable.count
                   : settings_count(builder->settings, KEY_GPUS_PER_RANK);
    struct misfit misfit = {0};
    if (groups->usable.count && size > groups->usable.count)
        misfit =
            (struct misfit){arena_printf(builder->arena, "the job may use only %d on this node",
                                         groups->usable.count),
                            "ask the scheduler for more GPUs, or lower the number"};
    for (int first = 0; !misfit.cause && size <= groups->usable.count - first; first += size)
        misfit = check_instances(builder, (struct gpu_group){groups->usable.gpus + first, size});
    if (misfit.cause && !skip_or_fail(builder, KEY_GPUS_PER_RANK, misfit))
        return false;
    size = misfit.cause ? 1 : size;
    groups->count = groups->usable.count / size;
    groups->items = arena_alloc(builder->arena, groups->count, sizeof(struct gpu_group));
    for (int i = 0; i < groups->count; i++)
        groups->items[i] = (struct gpu_group){groups->usable.gpus + (size_t)i * size, size};
    return true;
}

static bool check_launcher(const struct builder *builder, const struct rank *rank)
{
    struct gpu_groups *groups = builder->groups;
    if (rank->local == UNKNOWN)
        return true;
    if (groups->policy == POLICY_BLOCK && rank->local_size == UNKNOWN && groups->count > 1) {
        groups->policy = POLICY_LOCAL_RANK;
        if (!skip_or_fail(
                builder, KEY_POLICY,
                (struct misfit){"the launcher does not say how many ranks share this node",
                                "use a map, such as 0,0,1,1, or policy = local-rank"}))
            return false;
    }
    if (((groups->cpu_ranks.count || groups->last_cpu_ranks) && rank->world == UNKNOWN) ||
        (groups->last_cpu_ranks && rank->world_size == UNKNOWN))
        return rank->world == UNKNOWN
                   ? skip_or_fail(
                         builder, KEY_CPU_RANKS,
                         (struct misfit){"the launcher gives no world rank", "use 'none' in a map"})
                   : skip_or_fail(builder, KEY_CPU_RANKS,
                                  (struct misfit){"the launcher gives no world size",
                                                  "list the ranks by number"});
    return true;
}

static void order_for_select(const struct builder *builder)
{
    struct gpu_groups *groups = builder->groups;
    for (int i = 0; groups->policy == POLICY_MAP && i < groups->count; i++)
        for (int j = 0; j < groups->items[i].count; j++)
            if (!gpu_group_holds(groups->visible, groups->items[i].gpus[j]))
                gpu_group_add(builder->arena, &groups->visible, groups->items[i].gpus[j]);
    for (int i = 0; i < groups->usable.count; i++)
        if (groups->policy != POLICY_MAP ||
            !gpu_group_holds(groups->visible, groups->usable.gpus[i]))
            gpu_group_add(builder->arena, &groups->visible, groups->usable.gpus[i]);
    groups->visible_list = gpu_group_list(builder->arena, groups->visible);
    /* A built-in rule sets cpu-ranks for a program that numbers its GPU ranks from 0 itself. */
    groups->orders_by_local_rank =
        groups->policy != POLICY_MAP && groups->count == groups->usable.count &&
        (groups->policy != POLICY_LOCAL_RANK || groups->cpu_ranks.count ||
         groups->last_cpu_ranks) &&
        builder->settings->of[KEY_CPU_RANKS].origin.layer != LAYER_BUILT_IN;
}

bool gpu_groups_build(struct arena *arena, struct gpu_groups *groups,
                      const struct settings *settings, const struct gpu_set *set,
                      const struct rank *rank, enum list_sharing sharing,
                      struct diagnostics *diagnostics)
{
    struct list cpu_ranks = settings_list(arena, settings, KEY_CPU_RANKS);
    *groups = (struct gpu_groups){
        .policy = settings->of[KEY_POLICY].word,
        .cpu_ranks = list_numbers(arena, &cpu_ranks, (struct list_entry){0, cpu_ranks.item_count}),
        .last_cpu_ranks = cpu_ranks.last,
        .all_are_cpu_ranks = settings->of[KEY_CPU_RANKS].word == CPU_RANKS_ALL,
        .sharing = sharing,
    };
    struct builder builder = {arena, groups, settings, set, diagnostics};
    if (!fit_devices(&builder) || !fit_map(&builder) ||
        (groups->policy != POLICY_MAP && !cut_into_groups(&builder)))
        return false;
    if (!set->granted.count)
        return true;
    order_for_select(&builder);
    return check_launcher(&builder, rank);
}

void gpu_groups_add_cpu_ranks(struct arena *arena, struct gpu_groups *groups,
                              struct number_set ranks)
{
    if (!ranks.count)
        return;
    for (int i = 0; i < groups->cpu_ranks.count; i++)
        number_set_add(arena, &ranks, groups->cpu_ranks.items[i]);
    number_set_sort(&ranks);
    groups->cpu_ranks = ranks;
}
