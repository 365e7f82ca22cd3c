#include "gpu_groups.h"

#include "util/text.h"

struct builder {
    struct arena *arena;
    struct gpu_groups *groups;
    const struct settings *settings;
    const struct gpu_set *set;
    struct diagnostics *diagnostics;
};

static void group_add(struct arena *arena, struct gpu_group *group, const struct gpu *gpu)
{
    ARENA_PUSH(arena, group->gpus, group->count, gpu);
}

struct misfit {
    const char *cause, *cure; /* both NULL if the setting fits */
};

static bool cannot_meet(const struct builder *builder, enum key key, const char *cause,
                        const char *cure)
{
    struct arena *arena = builder->arena;
    return diagnostics_fail(
        builder->diagnostics, "cannot-meet",
        arena_printf(arena, "%s: %s", settings_cite(arena, builder->settings, key), cause), cure);
}

/* A site file is written for whole nodes, and must not stop a job that has part of one. */
static bool skip_or_fail(const struct builder *builder, enum key key, struct misfit misfit)
{
    struct arena *arena = builder->arena;
    if (builder->settings->of[key].origin.layer != LAYER_SITE)
        return cannot_meet(builder, key, misfit.cause, misfit.cure);
    diagnostics_note(builder->diagnostics, "skipped",
                     arena_printf(arena, "%s is skipped: %s",
                                  settings_cite(arena, builder->settings, key), misfit.cause),
                     misfit.cure);
    return true;
}

/* Where the scheduler gave this rank one GPU, or none, there is nothing left to choose. */
static bool is_already_chosen(const struct gpu_set *set)
{
    return !set->usable.count || (set->source == SET_INHERITED && set->usable.count == 1);
}

/* Adds the item's GPU to the group. */
static struct misfit resolve(const struct builder *builder, struct list_item item,
                             struct gpu_group within, struct gpu_group *group)
{
    struct arena *arena = builder->arena;
    const struct gpu *gpu = NULL;
    if (item.name) {
        int matches = gpu_list_find_uuid(&builder->set->usable, item.name, &gpu);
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
    group_add(arena, group, gpu);
    return (struct misfit){0};
}

static bool fit_devices(const struct builder *builder)
{
    struct arena *arena = builder->arena;
    struct gpu_group *pool = &builder->groups->pool, narrowed = {0};
    for (int i = 0; i < builder->set->usable.count; i++)
        group_add(arena, pool, &builder->set->usable.items[i]);
    if (is_already_chosen(builder->set))
        return true;

    struct list devices = settings_list(arena, builder->settings, KEY_DEVICES);
    for (int i = 0; i < devices.item_count; i++) {
        struct misfit misfit = resolve(builder, devices.items[i], *pool, &narrowed);
        if (misfit.cause)
            return skip_or_fail(builder, KEY_DEVICES, misfit);
    }
    if (narrowed.count)
        *pool = narrowed;
    return true;
}

static bool fit_map(const struct builder *builder)
{
    struct arena *arena = builder->arena;
    struct gpu_groups *groups = builder->groups;
    struct list map = settings_list(arena, builder->settings, KEY_MAP);
    struct gpu_group *entries = arena_alloc(arena, map.entry_count, sizeof *entries);
    for (int i = 0; i < map.entry_count; i++) {
        struct list_entry entry = map.entries[i];
        if (entry.count && is_already_chosen(builder->set)) {
            group_add(arena, &entries[i], groups->pool.count ? groups->pool.gpus[0] : NULL);
            continue;
        }
        for (int j = entry.first; j < entry.first + entry.count; j++) {
            struct misfit misfit = resolve(builder, map.items[j], groups->pool, &entries[i]);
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

static bool cut_pool(const struct builder *builder)
{
    struct gpu_groups *groups = builder->groups;
    int size = settings_count(builder->settings, KEY_GPUS_PER_RANK);
    if (groups->pool.count && size > groups->pool.count)
        return cannot_meet(builder, KEY_GPUS_PER_RANK,
                           arena_printf(builder->arena, "the job may use only %d on this node",
                                        groups->pool.count),
                           "ask the scheduler for more GPUs, or lower the number");
    groups->count = groups->pool.count / size;
    groups->items = arena_alloc(builder->arena, groups->count, sizeof(struct gpu_group));
    for (int i = 0; i < groups->count; i++)
        groups->items[i] = (struct gpu_group){groups->pool.gpus + (size_t)i * size, size};
    return true;
}

static bool check_instances(const struct builder *builder)
{
    const struct gpu_groups *groups = builder->groups;
    for (int i = 0; i < groups->count; i++)
        for (int j = 0; groups->items[i].count > 1 && j < groups->items[i].count; j++)
            if (groups->items[i].gpus[j]->is_instance)
                return cannot_meet(builder,
                                   groups->policy == POLICY_MAP ? KEY_MAP : KEY_GPUS_PER_RANK,
                                   "a process can use only one MIG instance", "give each rank one");
    return true;
}

static bool check_launcher(const struct builder *builder, const struct rank *rank)
{
    const struct gpu_groups *groups = builder->groups;
    if (rank->local == UNKNOWN)
        return true;
    if (groups->policy == POLICY_BLOCK && rank->local_size == UNKNOWN && groups->count > 1)
        return cannot_meet(builder, KEY_POLICY,
                           "the launcher does not say how many ranks share this node",
                           "use a map, such as 0,0,1,1, or policy = local-rank");
    if (((groups->cpu_ranks.count || groups->last_cpu_ranks) && rank->world == UNKNOWN) ||
        (groups->last_cpu_ranks && rank->world_size == UNKNOWN))
        return rank->world == UNKNOWN
                   ? cannot_meet(builder, KEY_CPU_RANKS, "the launcher gives no world rank",
                                 "use 'none' in a map")
                   : cannot_meet(builder, KEY_CPU_RANKS, "the launcher gives no world size",
                                 "list the ranks by number");
    return true;
}

bool gpu_groups_build(struct arena *arena, struct gpu_groups *groups,
                      const struct settings *settings, const struct gpu_set *set,
                      const struct rank *rank, struct diagnostics *diagnostics)
{
    struct list cpu_ranks = settings_list(arena, settings, KEY_CPU_RANKS);
    *groups = (struct gpu_groups){
        .policy = settings->of[KEY_POLICY].word,
        .cpu_ranks = list_numbers(arena, &cpu_ranks, (struct list_entry){0, cpu_ranks.item_count}),
        .last_cpu_ranks = cpu_ranks.last,
    };
    struct builder builder = {arena, groups, settings, set, diagnostics};
    if (!fit_devices(&builder) || !fit_map(&builder) ||
        (groups->policy != POLICY_MAP && !cut_pool(&builder)))
        return false;
    return !set->usable.count || (check_instances(&builder) && check_launcher(&builder, rank));
}

struct gpu_group gpu_groups_visible(struct arena *arena, const struct gpu_groups *groups)
{
    struct gpu_group visible = {0};
    for (int i = 0; i <= groups->count; i++) {
        struct gpu_group next = i < groups->count ? groups->items[i] : groups->pool;
        for (int j = 0; j < next.count; j++)
            if (!gpu_group_holds(visible, next.gpus[j]))
                group_add(arena, &visible, next.gpus[j]);
    }
    return visible;
}
