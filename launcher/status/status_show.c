#include "status_show.h"

#include "common/figures.h"
#include "common/layout.h"
#include "core/report.h"
#include "findings/findings_show.h"

enum { COLUMNS = 6, WIDEST_NAME = 20 };

#define UNLISTED "NVIDIA's management library refuses to list its processes"

struct line {
    const char *cells[COLUMNS];
};

/* Its end, which is what tells two jobs apart. */
static const char *short_name(struct arena *arena, const char *name)
{
    name = text_printable(arena, name ? name : "");
    size_t length = strlen(name), from = length > WIDEST_NAME ? length - WIDEST_NAME + 2 : 0;
    while ((name[from] & 0xc0) == 0x80) /* the middle of a character */
        from++;
    return arena_printf(arena, "%s%s", from ? ".." : "", name + from);
}

static struct line line_of(struct arena *arena, const struct seen_context *context)
{
    const struct seen_process *process = context->process;
    return (struct line){
        {arena_printf(arena, "%d", process->pid), short_name(arena, process->job),
         figure_text(arena, rank_number(&process->rank), 0, ""),
         short_name(arena, process->program),
         context->memory_mib < 0 ? "" : figure_memory(arena, context->memory_mib),
         process->age_seconds < 0 ? "" : figure_duration(arena, process->age_seconds)}};
}

/* One table for all GPUs, so that its columns line up. The first line has the headings. */
static struct string_list process_lines(struct arena *arena, const struct snapshot *snapshot)
{
    struct line *lines = NULL;
    int count = 0;
    ARENA_PUSH(arena, lines, count,
               (struct line){{"PID", "JOB", "RANK", "PROGRAM", "MEMORY", "AGE"}});
    for (int i = 0; i < snapshot->count; i++)
        for (int j = 0; j < snapshot->gpus[i].count; j++)
            ARENA_PUSH(arena, lines, count, line_of(arena, &snapshot->gpus[i].contexts[j]));
    struct text table = text_new(arena);
    layout_table(&table, (const char *const *)lines, count, COLUMNS);
    return string_list_split(arena, table.data, "\n");
}

static void add_bar(struct text *text, const char *name, double percent)
{
    if (percent >= 0)
        text_printf(text, "  %s %s", name, figure_bar(text->arena, percent));
}

static void add_bars(struct text *text, const struct seen_gpu *seen)
{
    size_t length = text->length;
    add_bar(text, "busy", seen->busy);
    add_bar(text, "SMs", seen->sms);
    add_bar(text, "memory",
            seen->memory_mib > 0 ? 100.0 * seen->used_mib / seen->memory_mib : NOT_MEASURED);
    text_add(text, text->length > length ? "\n" : "");
}

/* NULL where no run has a limit. */
static const char *places_text(struct arena *arena, const struct seen_places *places)
{
    struct text text = text_new(arena);
    if (places->cap)
        text_printf(&text, "places: %d taken, limit %d%s", places->claims, places->cap,
                    places->cap_is_auto ? " (auto)" : "");
    else if (places->promised_mib)
        text_printf(&text, "places: %d taken", places->claims);
    if (places->promised_mib)
        text_printf(&text, ", %s promised", figure_memory(arena, (double)places->promised_mib));
    return text_or_null(text.data);
}

/* A table for each reason. In brief, only how many. */
static void add_waiters(struct text *text, const struct seen_queues *queues, bool is_brief)
{
    enum { MOST_LISTED = 20, WAITER_COLUMNS = 4, WIDEST_COMMAND = 100 };
    struct arena *arena = text->arena;
    bool *is_counted = arena_alloc(arena, queues->waiter_count, sizeof *is_counted);
    for (int first = 0; first < queues->waiter_count; first++) {
        const char *reason = queues->waiters[first].reason,
                   *cells[MOST_LISTED + 1][WAITER_COLUMNS] = {{"PID", "USER", "WAITED", "COMMAND"}};
        int count = 0;
        for (int i = first; (count || !is_counted[first]) && i < queues->waiter_count; i++) {
            const struct seen_waiter *waiter = &queues->waiters[i];
            if (!text_same(waiter->reason, reason))
                continue;
            is_counted[i] = true;
            if (++count > MOST_LISTED)
                continue;
            cells[count][0] = figure_text(arena, waiter->pid, 0, "");
            cells[count][1] = short_name(arena, waiter->user);
            cells[count][2] = figure_duration(arena, waiter->waited_seconds);
            cells[count][3] =
                text_printable(arena, arena_strndup(arena, waiter->command ? waiter->command : "",
                                                    WIDEST_COMMAND));
        }
        if (count)
            text_printf(text, "\n%d run%s for %s\n", count, count == 1 ? " waits" : "s wait",
                        text_printable(arena, reason));
        if (!count || is_brief)
            continue;
        struct text table = text_new(arena);
        layout_table(&table, *cells, 1 + (count < MOST_LISTED ? count : MOST_LISTED),
                     WAITER_COLUMNS);
        struct string_list lines = string_list_split(arena, table.data, "\n");
        for (int i = 0; i < lines.count; i++)
            text_printf(text, "  %s\n", lines.items[i]);
        if (count > MOST_LISTED)
            text_printf(text, "  and %d more, which --json lists\n", count - MOST_LISTED);
    }
    if (queues->silent_count)
        text_printf(text, "\nMore may wait: %d of the node's queues did not answer.\n",
                    queues->silent_count);
}

static void add_gpus(struct text *text, const struct snapshot *snapshot)
{
    struct arena *arena = text->arena;
    struct string_list lines = process_lines(arena, snapshot);
    for (int i = 0, next = 1; i < snapshot->count; i++) {
        const struct seen_gpu *seen = &snapshot->gpus[i];
        text_printf(text, "\n%s", gpu_label(arena, seen->gpu));
        if (seen->gpu->name)
            text_printf(text, ", %s", text_printable(arena, seen->gpu->name));
        if (seen->memory_mib > 0)
            text_printf(text, ", %s", figure_memory(arena, seen->memory_mib));
        text_add(text, "\n");
        add_bars(text, seen);
        const char *places = places_text(arena, &snapshot->queues.places[i]);
        if (places)
            text_printf(text, "  %s\n", places);
        text_add(text, seen->is_unlisted ? "  " UNLISTED "\n" : "");
        if (seen->count && next == 1)
            text_printf(text, "  %s\n", lines.items[0]);
        for (int j = 0; j < seen->count; j++)
            text_printf(text, "  %s\n", lines.items[next++]);
    }
}

static const char *processes(struct arena *arena, int count)
{
    return arena_printf(arena, "%d process%s", count, count == 1 ? "" : "es");
}

static void add_gpus_in_brief(struct text *text, const struct snapshot *snapshot)
{
    struct arena *arena = text->arena;
    for (const struct seen_gpu *seen = snapshot->gpus; seen < snapshot->gpus + snapshot->count;
         seen++) {
        struct number_set ranks = {0};
        for (int i = 0; i < seen->count; i++)
            if (rank_number(&seen->contexts[i].process->rank) != UNKNOWN)
                number_set_add(arena, &ranks, rank_number(&seen->contexts[i].process->rank));
        number_set_sort(&ranks);
        text_printf(text, "%s: %s", gpu_label(arena, seen->gpu),
                    seen->is_unlisted ? UNLISTED : processes(arena, seen->count));
        if (ranks.count)
            text_printf(text, ", rank%s %s", ranks.count == 1 ? "" : "s",
                        number_set_format(arena, &ranks));
        const char *places = places_text(arena, &snapshot->queues.places[seen - snapshot->gpus]);
        text_printf(text, "%s%s\n", places ? "; " : "", places ? places : "");
        add_bars(text, seen);
    }
}

static int count_lines(const struct text *text)
{
    int count = 0;
    for (const char *at = text->data; *at; at++)
        count += *at == '\n';
    return count;
}

void status_show_text(struct text *text, const struct snapshot *snapshot,
                      const struct findings *findings, int most_lines)
{
    struct arena *arena = text->arena;
    struct text end = text_new(arena);
    if (!snapshot->count) {
        text_printf(text, "%s: NVIDIA's management library finds no GPU\n", snapshot->host);
        return;
    }
    bool is_unlisted = false;
    for (int i = 0; i < snapshot->count; i++)
        is_unlisted |= snapshot->gpus[i].is_unlisted;
    text_printf(text, "%s: %s on GPUs\n", snapshot->host,
                is_unlisted ? "an unknown number of processes"
                            : processes(arena, snapshot->process_count));
    for (const struct found *found = findings->items; found < findings->items + findings->count;
         found++)
        found_show(&end, found,
                   arena_printf(arena, " in %s", short_name(arena, found->rank->program)));
    struct text whole = text_new(arena);
    add_gpus(&whole, snapshot);
    add_waiters(&whole, &snapshot->queues, false);
    if (most_lines && 1 + count_lines(&whole) + count_lines(&end) >= most_lines) {
        add_gpus_in_brief(text, snapshot);
        add_waiters(text, &snapshot->queues, true);
    } else {
        text_add(text, whole.data);
    }
    text_add(text, end.data);
}

static void add_json_process(struct text *text, const struct seen_context *context)
{
    const struct seen_process *process = context->process;
    text_printf(text, "{\"pid\":%d,\"job\":", process->pid);
    text_json(text, process->job);
    figure_json(text, "rank", process->rank.world, 0);
    figure_json(text, "local_rank", process->rank.local, 0);
    text_add(text, ",\"program\":");
    text_json(text, process->program);
    figure_json(text, "memory_mib", context->memory_mib, 0);
    figure_json(text, "age_seconds", process->age_seconds, 1);
    text_add(text, "}");
}

static void add_json_waiter(struct text *text, const struct seen_waiter *waiter)
{
    text_add(text, "{\"user\":");
    text_json(text, waiter->user);
    figure_json(text, "pid", waiter->pid, 0);
    text_add(text, ",\"command\":");
    text_json(text, waiter->command);
    figure_json(text, "waited_seconds", waiter->waited_seconds, 1);
    text_add(text, ",\"reason\":");
    text_json(text, waiter->reason);
    text_add(text, "}");
}

void status_show_json(struct text *text, const struct snapshot *snapshot,
                      const struct findings *findings)
{
    text_add(text, "{\"host\":");
    text_json(text, snapshot->host);
    text_add(text, ",\"gpus\":[");
    for (const struct seen_gpu *seen = snapshot->gpus; seen < snapshot->gpus + snapshot->count;
         seen++) {
        text_add(text, seen > snapshot->gpus ? ",{" : "{");
        report_json_gpu(text, seen->gpu);
        figure_json(text, "busy_percent", seen->busy, 1);
        figure_json(text, "sm_percent", seen->sms, 1);
        figure_json(text, "memory_used_mib", seen->used_mib, 0);
        figure_json(text, "memory_mib", seen->memory_mib, 0);
        const struct seen_places *places = &snapshot->queues.places[seen - snapshot->gpus];
        figure_json(text, "max_per_gpu", places->cap ? places->cap : UNKNOWN, 0);
        figure_json(text, "promised_mib", (double)places->promised_mib, 0);
        text_add(text, seen->is_unlisted ? ",\"processes\":null" : ",\"processes\":[");
        for (int i = 0; i < seen->count; i++) {
            text_add(text, i ? "," : "");
            add_json_process(text, &seen->contexts[i]);
        }
        text_add(text, seen->is_unlisted ? "}" : "]}");
    }
    text_add(text, "],\"waiting\":[");
    for (int i = 0; i < snapshot->queues.waiter_count; i++) {
        text_add(text, i ? "," : "");
        add_json_waiter(text, &snapshot->queues.waiters[i]);
    }
    text_add(text, "],\"findings\":[");
    for (int i = 0; i < findings->count; i++) {
        text_printf(text, "%s{\"code\":\"%s\",", i ? "," : "",
                    finding_table[findings->items[i].finding].code);
        cure_show_json(text, &findings->items[i].cure);
        text_add(text, ",\"program\":");
        text_json(text, findings->items[i].rank->program);
        text_add(text, "}");
    }
    text_add(text, "]}\n");
}
