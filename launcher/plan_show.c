#include "plan.h"

#include "draw.h"
#include "layout.h"

static void show_settings(struct text *text, const struct plan *plan)
{
    struct arena *arena = text->arena;
    const struct node *node = &plan->node;
    const struct outcome *sample = NULL;
    for (int i = plan->rank_count - 1; i >= 0; i--)
        sample = plan->ranks[i].outcome.group.count ? &plan->ranks[i].outcome : sample;
    text_printf(text, "%s: %d rank%s on %d GPU%s\n", node->subject.host, plan->rank_count,
                plan->rank_count == 1 ? "" : "s", node->scheme.pool.count,
                node->scheme.pool.count == 1 ? "" : "s");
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

static const char *gpu_cell(struct arena *arena, struct group group)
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
        const struct outcome *outcome = &plan->ranks[i].outcome;
        const char **reason = &reasons[outcome->choice.is_cpu_rank][outcome->choice.is_cpu_only];
        *reason = *reason ? *reason : outcome_reason(arena, &plan->node, outcome);
        rows[i + 1] = (struct row){{arena_printf(arena, "%d", i), gpu_cell(arena, outcome->group),
                                    numbers_format(arena, &drawn[i].cpus),
                                    numbers_format(arena, &outcome->binding.numa),
                                    outcome->binding.ucx_devices, *reason}};
    }
    text_add(text, "\n");
    layout_table(text, (const char *const *)rows, plan->rank_count + 1, COUNT_OF(rows->cells));
}

static void show_loads(struct text *text, const struct plan *plan, const struct drawn_rank *drawn)
{
    struct arena *arena = text->arena;
    const struct gpus *gpus = &plan->node.set.usable;
    struct text idle = text_new(arena), shared = text_new(arena);
    for (int i = 0; i < gpus->count; i++) {
        const char *label = gpu_label(arena, &gpus->items[i]);
        struct numbers ranks = draw_ranks_on(arena, &gpus->items[i], drawn, plan->rank_count);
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
    for (int i = 0; i < plan->notes.count; i++)
        if (plan->notes.items[i].kind == NOTE_REPORT)
            layout_wrap(text, "Note:   ", "        ", plan->notes.items[i].text);
    for (int rank = 0; rank < plan->rank_count; rank++)
        for (int i = 0; i < plan->ranks[rank].notes.count; i++)
            layout_wrap(text, "Note:   ", "        ",
                        arena_printf(text->arena, "rank %d: %s", rank,
                                     plan->ranks[rank].notes.items[i].text));
}

void plan_show(struct text *text, const struct plan *plan)
{
    struct drawn_rank *drawn = arena_alloc(text->arena, plan->rank_count, sizeof *drawn);
    for (int i = 0; i < plan->rank_count; i++) {
        const struct planned_rank *rank = &plan->ranks[i];
        const struct numbers *bound = &rank->outcome.binding.cpus;
        drawn[i] =
            (struct drawn_rank){rank->outcome.group, bound->count ? *bound : rank->launcher_cpus};
    }
    show_settings(text, plan);
    show_ranks(text, plan, drawn);
    show_loads(text, plan, drawn);
    show_notes(text, plan);
    if (plan->topology) {
        text_add(text, "\n");
        draw_node(text, plan->topology, &plan->node.set.node, drawn, plan->rank_count);
    }
}
