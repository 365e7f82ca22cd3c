#include "plan_load.h"

#include "common/layout.h"
#include "placement/partition.h"

static void show_line(struct text *text, const char *title, const char *line)
{
    layout_wrap(text, arena_printf(text->arena, "%-8s", title), "        ", line);
}

static void show_mps(struct text *text, const struct plan *plan, bool takes_turns)
{
    struct number_set started = {0};
    const struct settings *settings = &plan->parts->node.config.settings;
    for (int i = 0; i < plan->rank_count; i++) {
        if (plan->ranks[i].placement.mps == MPS_STARTED) {
            number_set_add(text->arena, &started, i);
            settings = &plan->ranks[i].part->node.config.settings;
        }
    }
    bool shares_only = settings->of[KEY_MPS].word == MPS_AUTO;
    if (plan->parts->node.set.under_mps)
        show_line(text, "MPS:", "on, through a daemon that is running");
    else if (started.count)
        show_line(text, "MPS:",
                  arena_printf(text->arena, "started for rank%s %s%s (%s)",
                               started.count > 1 ? "s" : "",
                               number_set_format(text->arena, &started),
                               shares_only ? ", which share GPUs" : "",
                               settings_where(text->arena, settings->of[KEY_MPS].origin)));
    else if (takes_turns)
        show_line(text, "MPS:", "off, so ranks that share a GPU take turns");
    else if (shares_only)
        show_line(text, "MPS:", "off, since no GPU is shared");
}

struct core_use {
    int idle, shared;
};

static struct core_use use_of(struct arena *arena, const struct topology *topology,
                              const struct number_set *cores, int count)
{
    int *loads = arena_alloc(arena, topology->core_count, sizeof *loads);
    struct core_use use = {0};
    for (int rank = 0; rank < count; rank++)
        for (int i = 0; i < cores[rank].count; i++)
            loads[cores[rank].items[i]]++;
    for (int core = 0; core < topology->core_count; core++) {
        use.idle += !loads[core];
        use.shared += loads[core] > 1;
    }
    return use;
}

static void show_cores(struct text *text, const struct plan *plan)
{
    struct arena *arena = text->arena;
    const struct node *node = &plan->parts->node;
    struct number_set *cores = arena_alloc(arena, plan->rank_count, sizeof *cores);
    struct gpu_group *rank_groups = arena_alloc(arena, plan->rank_count, sizeof *rank_groups);
    for (int i = 0; i < plan->rank_count; i++) {
        struct number_set cpus = plan_cpus_of(&plan->ranks[i]);
        if (!node->topology || !cpus.count) /* it may run anywhere */
            return;
        cores[i] = topology_cores_of(arena, node->topology, &cpus);
        rank_groups[i] = plan->ranks[i].placement.group;
    }
    struct core_use use = use_of(arena, node->topology, cores, plan->rank_count), filled = use;
    if (use.idle && node->config.settings.of[KEY_CPUS].word != CPUS_FILL)
        filled =
            use_of(arena, node->topology,
                   partition_cores_filling(arena, node->topology, rank_groups, plan->rank_count),
                   plan->rank_count);
    show_line(
        text, "Cores:",
        arena_printf(arena, "%d idle and %d shared, of %d%s", use.idle, use.shared,
                     node->topology->core_count,
                     filled.idle < use.idle
                         ? arena_printf(arena, "; cpus = fill would leave %d idle and %d shared",
                                        filled.idle, filled.shared)
                         : ""));
}

void plan_show_loads(struct text *text, const struct plan *plan)
{
    struct arena *arena = text->arena;
    const struct gpu_list *gpus = &plan->parts->node.set.granted;
    struct text idle = text_new(arena), shared = text_new(arena);
    bool takes_turns = false;
    for (const struct gpu *gpu = gpus->items; gpu < gpus->items + gpus->count; gpu++) {
        const struct gpu_tally *load =
            rules_tally(&plan->judged, record_identity(gpu->uuid, gpu->index));
        takes_turns |= load && load->ranks > 1 && load->ranks_without_mps;
        if (!load)
            text_join(&idle, ", ", gpu_label(arena, gpu));
        else if (load->ranks > 1)
            text_join(&shared, ", ",
                      arena_printf(arena, "%s (%d ranks)", gpu_label(arena, gpu), load->ranks));
    }
    text_add(text, "\n");
    if (!plan->is_separate_run) { /* which later runs join */
        show_line(text, "Idle:", idle.length ? idle.data : "none");
        show_line(text, "Shared:", shared.length ? shared.data : "none");
    }
    show_mps(text, plan, takes_turns);
    show_cores(text, plan);
}
