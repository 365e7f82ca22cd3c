#include "scheme.h"

#include "text.h"

struct fitting {
    struct scheme *scheme;
    const struct settings *settings;
    const struct set *set;
    struct notes *notes;
};

static void group_add(struct arena *arena, struct group *group, const struct gpu *gpu)
{
    ARENA_PUSH(arena, group->gpus, group->count, gpu);
}

static bool cannot_meet(const struct fitting *fitting, enum key key, const char *problem)
{
    return notes_fail(fitting->notes, "%s: %s",
                      settings_cite(fitting->notes->arena, fitting->settings, key), problem);
}

/* A site file is written for whole nodes, and must not stop a job that has part of one. */
static bool skip_or_fail(const struct fitting *fitting, enum key key, const char *problem)
{
    if (fitting->settings->of[key].origin.layer != LAYER_SITE)
        return cannot_meet(fitting, key, problem);
    notes_add(fitting->notes, NOTE_REPORT, "%s is skipped: %s",
              settings_cite(fitting->notes->arena, fitting->settings, key), problem);
    return true;
}

/* Where the scheduler gave this rank one GPU, or none, there is nothing left to choose. */
static bool is_already_chosen(const struct set *set)
{
    return !set->usable.count || (set->source == SET_INHERITED && set->usable.count == 1);
}

/* Adds the item's GPU to the group. Returns NULL, or the problem. */
static const char *resolve(const struct fitting *fitting, struct list_item item,
                           struct group within, struct group *group)
{
    struct arena *arena = fitting->notes->arena;
    const struct gpu *gpu = NULL;
    if (item.name) {
        int matches = gpus_find_uuid(&fitting->set->usable, item.name, &gpu);
        if (matches != 1)
            return arena_printf(arena,
                                "%s of the job's GPUs has a UUID that starts with %s; 'gpuaffinity "
                                "devices' lists them",
                                matches ? "more than one" : "none", text_quote(arena, item.name));
    } else if (item.number < within.count) {
        gpu = within.gpus[item.number];
    } else {
        return arena_printf(
            arena,
            "there is no GPU %d among the %d that the job may use on this node; use "
            "0 to %d, which count within " VISIBLE_VARIABLE " and then 'devices'",
            item.number, within.count, within.count - 1);
    }
    if (group_holds(*group, gpu))
        return arena_printf(arena, "it names %s twice; name it once", gpu_label(arena, gpu));
    group_add(arena, group, gpu);
    return NULL;
}

static bool fit_devices(const struct fitting *fitting)
{
    struct arena *arena = fitting->notes->arena;
    struct group *pool = &fitting->scheme->pool, narrowed = {0};
    for (int i = 0; i < fitting->set->usable.count; i++)
        group_add(arena, pool, &fitting->set->usable.items[i]);
    if (is_already_chosen(fitting->set))
        return true;

    struct list devices = settings_list(arena, fitting->settings, KEY_DEVICES);
    for (int i = 0; i < devices.item_count; i++) {
        const char *problem = resolve(fitting, devices.items[i], *pool, &narrowed);
        if (problem)
            return skip_or_fail(fitting, KEY_DEVICES, problem);
    }
    if (narrowed.count)
        *pool = narrowed;
    return true;
}

static bool fit_map(const struct fitting *fitting)
{
    struct arena *arena = fitting->notes->arena;
    struct scheme *scheme = fitting->scheme;
    struct list map = settings_list(arena, fitting->settings, KEY_MAP);
    struct group *groups = arena_alloc(arena, map.entry_count, sizeof *groups);
    for (int i = 0; i < map.entry_count; i++) {
        struct list_entry entry = map.entries[i];
        if (entry.count && is_already_chosen(fitting->set)) {
            group_add(arena, &groups[i], scheme->pool.count ? scheme->pool.gpus[0] : NULL);
            continue;
        }
        for (int j = entry.first; j < entry.first + entry.count; j++) {
            const char *problem = resolve(fitting, map.items[j], scheme->pool, &groups[i]);
            if (problem)
                return skip_or_fail(fitting, KEY_MAP, problem);
        }
    }
    if (map.entry_count) {
        scheme->policy = POLICY_MAP;
        scheme->groups = groups;
        scheme->group_count = map.entry_count;
    }
    return true;
}

static bool cut_pool(const struct fitting *fitting)
{
    struct scheme *scheme = fitting->scheme;
    int size = settings_count(fitting->settings, KEY_GPUS_PER_RANK);
    if (scheme->pool.count && size > scheme->pool.count)
        return cannot_meet(fitting, KEY_GPUS_PER_RANK,
                           arena_printf(fitting->notes->arena,
                                        "the job may use only %d on this node; ask the scheduler "
                                        "for more GPUs, or lower the number",
                                        scheme->pool.count));
    scheme->group_count = scheme->pool.count / size;
    scheme->groups = arena_alloc(fitting->notes->arena, scheme->group_count, sizeof(struct group));
    for (int i = 0; i < scheme->group_count; i++)
        scheme->groups[i] = (struct group){scheme->pool.gpus + (size_t)i * size, size};
    return true;
}

static bool check_instances(const struct fitting *fitting)
{
    const struct scheme *scheme = fitting->scheme;
    for (int i = 0; i < scheme->group_count; i++)
        for (int j = 0; scheme->groups[i].count > 1 && j < scheme->groups[i].count; j++)
            if (scheme->groups[i].gpus[j]->is_instance)
                return cannot_meet(fitting,
                                   scheme->policy == POLICY_MAP ? KEY_MAP : KEY_GPUS_PER_RANK,
                                   "a process can use only one MIG instance; give each rank one");
    return true;
}

static bool check_launcher(const struct fitting *fitting, const struct rank *rank)
{
    const struct scheme *scheme = fitting->scheme;
    if (rank->local == UNKNOWN)
        return true;
    if (scheme->policy == POLICY_BLOCK && rank->local_size == UNKNOWN && scheme->group_count > 1)
        return cannot_meet(fitting, KEY_POLICY,
                           "the launcher does not say how many ranks share this node; use a map, "
                           "such as 0,0,1,1, or policy = local-rank");
    if (((scheme->cpu_ranks.count || scheme->last_cpu_ranks) && rank->world == UNKNOWN) ||
        (scheme->last_cpu_ranks && rank->world_size == UNKNOWN))
        return cannot_meet(fitting, KEY_CPU_RANKS,
                           rank->world == UNKNOWN
                               ? "the launcher gives no world rank; use 'none' in a map"
                               : "the launcher gives no world size; list the ranks by number");
    return true;
}

bool scheme_build(struct scheme *scheme, const struct settings *settings, const struct set *set,
                  const struct rank *rank, struct notes *notes)
{
    struct list cpu_ranks = settings_list(notes->arena, settings, KEY_CPU_RANKS);
    *scheme = (struct scheme){
        .policy = settings->of[KEY_POLICY].word,
        .cpu_ranks =
            list_numbers(notes->arena, &cpu_ranks, (struct list_entry){0, cpu_ranks.item_count}),
        .last_cpu_ranks = cpu_ranks.last,
    };
    struct fitting fitting = {scheme, settings, set, notes};
    if (!fit_devices(&fitting) || !fit_map(&fitting) ||
        (scheme->policy != POLICY_MAP && !cut_pool(&fitting)))
        return false;
    return !set->usable.count || (check_instances(&fitting) && check_launcher(&fitting, rank));
}

struct group scheme_visible(struct arena *arena, const struct scheme *scheme)
{
    struct group visible = {0};
    for (int i = 0; i <= scheme->group_count; i++) {
        struct group next = i < scheme->group_count ? scheme->groups[i] : scheme->pool;
        for (int j = 0; j < next.count; j++)
            if (!group_holds(visible, next.gpus[j]))
                group_add(arena, &visible, next.gpus[j]);
    }
    return visible;
}
