#include "plan.h"

#include "draw.h"
#include "layout.h"

static void show_settings(struct text *text, const struct plan *plan)
{
    struct arena *arena = text->arena;
    const struct node *node = &plan->node;
    const struct placement *sample = NULL;
    for (int i = plan->rank_count - 1; i >= 0; i--)
        sample = plan->ranks[i].placement.group.count ? &plan->ranks[i].placement : sample;
    text_printf(text, "%s: %d rank%s on %d GPU%s\n", node->names.host, plan->rank_count,
                plan->rank_count == 1 ? "" : "s", node->groups.pool.count,
                node->groups.pool.count == 1 ? "" : "s");
    for (enum key key = 0; key < KEY_COUNT; key++) {
        const struct value *value = &node->config.settings.of[key];
        if (!value->text && key != KEY_METHOD && key != KEY_CONTEXT)
            continue;
        struct text line = text_new(arena);
        text_printf(&line, "%s = %s (%s)", setting_table[key].key,
                    value->text ? value->text : setting_table[key].words[0],
                    settings_where(arena, value->origin));
        if (key == KEY_METHOD && sample && (int)sample->method != value->word)
            text_printf(&line, ", which here means %s", setting_table[key].words[sample->method]);
        layout_wrap(text, "  ", "      ", line.data);
    }
}

static const char *gpu_cell(struct arena *arena, struct gpu_group group)
{
    struct text cell = text_new(arena);
    for (int i = 0; i < group.count; i++) {
        text_add(&cell, i ? "+" : "");
        if (group.gpus[i]->is_instance || group.gpus[i]->index < 0)
            text_add(&cell, gpu_identity(group.gpus[i]));
        else
            text_json_number(&cell, group.gpus[i]->index);
    }
    return group.count ? cell.data : "none";
}

static void show_ranks(struct text *text, const struct plan *plan, const struct drawn_rank *drawn)
{
    struct arena *arena = text->arena;
    struct row {
        const char *cells[6];
    } *rows = arena_alloc(arena, plan->rank_count + 1, sizeof *rows);
    rows[0] = (struct row){{"RANK", "GPU", "CPUS", "MEMORY", "NIC", "DECIDED BY"}};
    const char *reasons[2][2] = {{NULL}}; /* ranks differ only in these two respects */
    for (int i = 0; i < plan->rank_count; i++) {
        const struct placement *placement = &plan->ranks[i].placement;
        const char **reason =
            &reasons[placement->choice.is_cpu_rank][placement->choice.is_cpu_only];
        *reason = *reason ? *reason : placement_reason(arena, &plan->node, placement);
        rows[i + 1] = (struct row){{arena_printf(arena, "%d", i), gpu_cell(arena, placement->group),
                                    number_set_format(arena, &drawn[i].cpus),
                                    number_set_format(arena, &placement->binding.numa),
                                    placement->binding.ucx_devices, *reason}};
    }
    text_add(text, "\n");
    layout_table(text, (const char *const *)rows, plan->rank_count + 1, COUNT_OF(rows->cells));
}

static void show_loads(struct text *text, const struct plan *plan, const struct drawn_rank *drawn)
{
    struct arena *arena = text->arena;
    const struct gpu_list *gpus = &plan->node.set.usable;
    struct text idle = text_new(arena), shared = text_new(arena);
    for (int i = 0; i < gpus->count; i++) {
        const char *label = gpu_label(arena, &gpus->items[i]);
        struct number_set ranks = draw_ranks_on(arena, &gpus->items[i], drawn, plan->rank_count);
        if (!ranks.count)
            text_join(&idle, ", ", label);
        else if (ranks.count > 1)
            text_join(&shared, ", ", arena_printf(arena, "%s (%d ranks)", label, ranks.count));
    }
    text_add(text, "\n");
    layout_wrap(text, "Idle:   ", "        ", idle.length ? idle.data : "none");
    layout_wrap(text, "Shared: ", "        ", shared.length ? shared.data : "none");
}

static void show_notes(struct text *text, const struct plan *plan)
{
    if (plan->node.set.source == SET_NO_DRIVER)
        text_add(text, "Note:   to plan for another node, add --gpus N or --topology FILE.xml\n");
    for (int i = 0; i < plan->diagnostics.count; i++)
        if (plan->diagnostics.items[i].level == LEVEL_NOTE)
            layout_wrap(text, "Note:   ", "        ",
                        diagnostic_text(text->arena, &plan->diagnostics.items[i]));
    for (int rank = 0; rank < plan->rank_count; rank++)
        for (int i = 0; i < plan->ranks[rank].diagnostics.count; i++)
            layout_wrap(text, "Note:   ", "        ",
                        arena_printf(
                            text->arena, "rank %d: %s", rank,
                            diagnostic_text(text->arena, &plan->ranks[rank].diagnostics.items[i])));
}

void plan_show(struct text *text, const struct plan *plan)
{
    struct drawn_rank *drawn = arena_alloc(text->arena, plan->rank_count, sizeof *drawn);
    for (int i = 0; i < plan->rank_count; i++) {
        const struct planned_rank *rank = &plan->ranks[i];
        const struct number_set *bound = &rank->placement.binding.cpus;
        drawn[i] =
            (struct drawn_rank){rank->placement.group, bound->count ? *bound : rank->launcher_cpus};
    }
    show_settings(text, plan);
    show_ranks(text, plan, drawn);
    show_loads(text, plan, drawn);
    show_notes(text, plan);
    if (plan->node.topology) {
        text_add(text, "\n");
        draw_node(text, plan->node.topology, &plan->node.set.node, drawn, plan->rank_count);
    }
}
