#include "plan_show.h"

#include "common/draw.h"
#include "common/layout.h"
#include "mps/daemon.h"
#include "placement/exports.h"
#include "plan_load.h"

/* The reason that a rank's note gives for skipping the key, or NULL. */
static const char *why_skipped(const struct diagnostic *note, enum key key)
{
    static const char skipped[] = " is skipped: ";
    const char *name = setting_table[key].key, *rest = strstr(note->cause, skipped);
    return rest && rest - note->cause == (long)strlen(name) &&
                   strncmp(note->cause, name, strlen(name)) == 0
               ? rest + strlen(skipped)
               : NULL;
}

/* Why a value that was set has no effect on this node, or NULL. `sample` may be NULL. */
static const char *why_not_in_force(struct arena *arena, const struct plan_part *part,
                                    const struct planned_rank *sample, enum key key)
{
    const struct node *node = &part->node;
    const struct settings *settings = &node->config.settings;
    const char *cited = settings_cite(arena, settings, key);
    for (int i = 0; i < part->diagnostics.count; i++)
        if (strncmp(part->diagnostics.items[i].cause, cited, strlen(cited)) == 0)
            return "it does not fit this node";
    for (int i = 0; sample && i < sample->diagnostics.count; i++)
        if (why_skipped(&sample->diagnostics.items[i], key))
            return why_skipped(&sample->diagnostics.items[i], key);
    if ((key == KEY_POLICY || key == KEY_GPUS_PER_RANK) && node->groups.policy == POLICY_MAP)
        return "the map overrides it";
    if (key == KEY_DEVICES && node->set.source == SET_INHERITED && node->set.granted.count == 1)
        return "the job has one GPU";
    if (key >= KEY_CPUS && key <= KEY_THREADS && settings->of[key].word != LOCALITY_KEEP &&
        !node->locality.topology)
        return "locality is unavailable";
    if (key == KEY_THREADS && settings->of[key].word != THREADS_KEEP && sample &&
        !sample->placement.binding.threads)
        return "OMP_NUM_THREADS is set";
    if (key == KEY_MEMORY_POLICY && settings->of[KEY_MEMORY].word == LOCALITY_KEEP)
        return "memory is keep";
    if (key == KEY_MPS && settings->of[key].word != MPS_KEEP && node->set.under_mps)
        return "a daemon is running";
    return key == KEY_REPORT_FILE && settings->of[KEY_REPORT].word == REPORT_OFF ? "report is off"
                                                                                 : NULL;
}

/* 0 where the GPUs' memory would decide it, and is not known. */
static long long count_places(const struct node *node)
{
    int cap = settings_cap(&node->config.settings), mib = settings_gpu_mib(&node->config.settings);
    long long places = 0;
    for (int i = 0; node->set.granted.count && i < node->groups.count; i++) {
        struct gpu_group group = node->groups.items[i];
        long long fitting =
            mib && group.count ? (long long)(group.gpus[0]->memory >> 20) / mib : cap;
        places += cap && cap < fitting ? cap : fitting;
    }
    return places;
}

static void show_settings(struct text *text, const struct plan *plan, const struct plan_part *part)
{
    struct arena *arena = text->arena;
    const struct settings *settings = &part->node.config.settings;
    const struct planned_rank *sample = NULL;
    for (int i = part->first_rank + part->rank_count - 1; i >= part->first_rank; i--)
        sample = plan->ranks[i].placement.group.count ? &plan->ranks[i] : sample;
    if (plan->part_count > 1)
        text_printf(text, "%s, %d rank%s from rank %d:\n",
                    part->node.names.program ? text_printable(arena, part->node.names.program)
                                             : "A program",
                    part->rank_count, part->rank_count == 1 ? "" : "s", part->first_rank);
    for (enum key key = 0; key < KEY_COUNT; key++) {
        bool is_overridden = key == KEY_MAP && settings->overridden_map.text;
        const struct value *value = is_overridden ? &settings->overridden_map : &settings->of[key];
        if (!value->text && key != KEY_METHOD && key != KEY_CONTEXT)
            continue;
        const char *excuse = is_overridden ? "gpus-per-rank overrides it"
                                           : why_not_in_force(arena, part, sample, key);
        struct text line = text_new(arena);
        text_printf(&line, "%s = %s (%s)", setting_table[key].key,
                    value->text ? value->text : setting_table[key].words[0],
                    settings_where(arena, value->origin));
        if (key == KEY_METHOD && sample && (int)sample->placement.method != value->word)
            text_printf(&line, ", which here means %s",
                        setting_table[key].words[sample->placement.method]);
        else if (key == KEY_MPS_SHARE && value->word == MPS_SHARE_AUTO && sample && !excuse)
            text_printf(&line, ", which here means %d", sample->placement.mps_share);
        else if ((key == KEY_MAX_PER_GPU || key == KEY_GPU_MEMORY) && value->word == LIMIT_AUTO)
            text_add(&line, plan->rank_count > 1 ? ", but ranks of a larger job never wait"
                                                 : ", which is found as the runs work");
        else if (value == settings_limit(settings) && count_places(&part->node))
            text_printf(&line,
                        plan->rank_count > 1
                            ? ", which makes %lld places, but ranks of a larger job never wait"
                            : ", so %lld runs work at once and the others wait",
                        count_places(&part->node));
        else if (excuse)
            text_printf(&line, ", not in force: %s", excuse);
        layout_wrap(text, "  ", "      ", text_printable(arena, line.data));
    }
    if (settings->site_report_file.text)
        text_printf(
            text, "  the site keeps a report (%s)\n",
            text_printable(arena, settings_where(arena, settings->site_report_file.origin)));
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
        const char *cells[8];
    } *rows = arena_alloc(arena, plan->rank_count + 1, sizeof *rows);
    rows[0] =
        (struct row){{"RANK", "PROGRAM", "GPU", "CPUS", "THREADS", "MEMORY", "NIC", "DECIDED BY"}};
    for (const struct plan_part *part = plan->parts; part < plan->parts + plan->part_count;
         part++) {
        const char *reasons[2][2] = {{NULL}}; /* a part's ranks differ only in these two respects */
        const char *program =
            plan->part_count > 1 ? text_printable(arena, part->node.names.program) : NULL;
        for (int i = part->first_rank; i < part->first_rank + part->rank_count; i++) {
            const struct placement *placement = &plan->ranks[i].placement;
            const char **reason =
                &reasons[placement->choice.is_cpu_rank][placement->choice.is_cpu_only];
            if (!*reason)
                *reason = plan_leaves_alone(part) ? "the program itself"
                                                  : placement_reason(arena, &part->node, placement);
            rows[i + 1] = (struct row){
                {arena_printf(arena, "%d", i), program,
                 plan_leaves_alone(part) ? "any" : gpu_cell(arena, placement->group),
                 number_set_format(arena, &drawn[i].cpus),
                 placement->binding.threads ? arena_printf(arena, "%d", placement->binding.threads)
                                            : NULL,
                 number_set_format(arena, &placement->binding.numa), placement->binding.ucx_devices,
                 *reason}};
        }
    }
    text_add(text, "\n");
    layout_table(text, (const char *const *)rows, plan->rank_count + 1, COUNT_OF(rows->cells));
}

static void show_exports(struct text *text, const struct plan *plan)
{
    const char *title = "\nExports:\n";
    for (int i = 0; i < plan->rank_count; i++) {
        const struct planned_rank *rank = &plan->ranks[i];
        const struct settings *settings = &rank->part->node.config.settings;
        if (plan_leaves_alone(rank->part) ||
            !(settings->exports.item_count + settings->cpu_exports.item_count))
            continue;
        struct string_list exports =
            exports_expand(text->arena, &rank->part->node, &rank->placement);
        struct text line = text_new(text->arena);
        for (int j = 0; j < exports.count; j++)
            text_join(&line, " ", text_printable(text->arena, exports.items[j]));
        text_add(text, title);
        title = "";
        layout_wrap(text, arena_printf(text->arena, "  rank %d: ", i), "      ",
                    exports.count ? line.data : "none");
    }
}

/* A note that is a finding too gets its cure there. */
static const char *note_text(struct arena *arena, const struct diagnostic *note)
{
    return text_same(note->code, finding_table[FOUND_FAR].code) ? note->cause
                                                                : diagnostic_text(arena, note);
}

static void show_notes(struct text *text, const struct plan *plan)
{
    struct diagnostics of_parts = {0};
    for (int i = 0; i < plan->part_count; i++)
        diagnostics_merge(&of_parts, &plan->parts[i].diagnostics);
    if (plan->parts->node.set.source == SET_NO_DRIVER)
        text_add(text, "Note:   to plan for another node, add --gpus N or --topology FILE.xml\n");
    for (int i = 0; i < of_parts.count; i++)
        if (of_parts.items[i].level == LEVEL_NOTE)
            layout_wrap(text, "Note:   ", "        ",
                        diagnostic_text(text->arena, &of_parts.items[i]));
    diagnostics_free(&of_parts);
    for (int rank = 0; rank < plan->rank_count; rank++) {
        const struct diagnostics *own = &plan->ranks[rank].diagnostics;
        for (const struct diagnostic *note = own->items; note < own->items + own->count; note++)
            if (note->level == LEVEL_NOTE && !why_skipped(note, KEY_MPS_SHARE) &&
                !why_skipped(note, KEY_NIC)) /* which stand beside their settings */
                layout_wrap(
                    text, "Note:   ", "        ",
                    arena_printf(text->arena, "rank %d: %s", rank, note_text(text->arena, note)));
    }
}

void plan_show(struct text *text, const struct plan *plan)
{
    const struct node *node = &plan->parts->node;
    struct drawn_rank *drawn = arena_alloc(text->arena, plan->rank_count, sizeof *drawn);
    for (int i = 0; i < plan->rank_count; i++)
        drawn[i] =
            (struct drawn_rank){plan->ranks[i].placement.group, plan_cpus_of(&plan->ranks[i])};
    int gpus = plan->part_count > 1 ? node->set.granted.count : node->groups.usable.count;
    text_printf(text, "%s: %s on %d GPU%s\n", node->names.host,
                plan->is_separate_run ? "the first of the separate runs"
                                      : arena_printf(text->arena, "%d rank%s", plan->rank_count,
                                                     plan->rank_count == 1 ? "" : "s"),
                gpus, gpus == 1 ? "" : "s");
    for (int i = 0; i < plan->part_count; i++)
        show_settings(text, plan, &plan->parts[i]);
    show_ranks(text, plan, drawn);
    show_exports(text, plan);
    plan_show_loads(text, plan);
    show_notes(text, plan);
    if (node->topology) {
        text_add(text, "\n");
        draw_node(text, node->topology, &node->set.node, drawn, plan->rank_count);
    }
}
