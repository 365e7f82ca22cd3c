#include "job_show.h"

#include "common/figures.h"
#include "common/layout.h"
#include "findings/findings_show.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_KINDS = 12, LONGEST_NUMBER = 9, WIDEST_CELL = 32, WIDEST_LIST = 200 };

/* A name around its last number, as in gpu-a, 007 and .example.org. */
struct host_parts {
    const char *name, *suffix;
    int prefix_length, digits;
    long number;
};

static struct host_parts split_host(const char *name)
{
    size_t end = strcspn(name, ".");
    while (end && !text_is_digit(name[end - 1]))
        end--;
    size_t start = end;
    while (start && text_is_digit(name[start - 1]) && end - start < LONGEST_NUMBER)
        start--;
    return (struct host_parts){name, name + end, (int)start, (int)(end - start),
                               strtol(name + start, NULL, 10)};
}

static bool are_siblings(struct host_parts a, struct host_parts b)
{
    return a.digits && b.digits && a.prefix_length == b.prefix_length &&
           strncmp(a.name, b.name, a.prefix_length) == 0 && strcmp(a.suffix, b.suffix) == 0;
}

static bool follows(struct host_parts a, struct host_parts b)
{
    return b.number == a.number + 1 &&
           (a.digits == b.digits || (b.digits > a.digits && b.name[b.prefix_length] != '0'));
}

/* As Slurm writes them, such as gpu[01-16,20]. Cut short at a comma after `width` bytes. */
static const char *host_list(struct arena *arena, const struct string_list *hosts, size_t width)
{
    struct text list = text_new(arena);
    int i = 0;
    while (i < hosts->count && list.length <= width) {
        struct host_parts first = split_host(hosts->items[i]);
        if (i + 1 == hosts->count || !are_siblings(first, split_host(hosts->items[i + 1]))) {
            text_join(&list, ",", hosts->items[i++]);
            continue;
        }
        text_join(&list, ",", arena_strndup(arena, first.name, first.prefix_length));
        for (const char *lead = "[";
             i < hosts->count && are_siblings(first, split_host(hosts->items[i])) &&
             (*lead == '[' || list.length <= width);
             lead = ",") {
            struct host_parts low = split_host(hosts->items[i++]), high = low;
            for (; i < hosts->count && are_siblings(first, split_host(hosts->items[i])) &&
                   follows(high, split_host(hosts->items[i]));
                 i++)
                high = split_host(hosts->items[i]);
            text_printf(&list, "%s%0*ld", lead, low.digits, low.number);
            if (high.name != low.name)
                text_printf(&list, "-%0*ld", high.digits, high.number);
        }
        text_printf(&list, "]%s", first.suffix);
    }
    if (i < hosts->count)
        text_printf(&list, " and %d more", hosts->count - i);
    return text_printable(arena, list.data);
}

/* What the job's processes are called. */
static const char *noun_of(const struct job_summary *summary)
{
    return summary->runs == summary->ranks &&
                   (summary->ranks > 1 || summary->first->facts & FACT_RUN)
               ? "run"
               : "rank";
}

static void show_kinds(struct text *text, const struct job_summary *summary)
{
    struct line {
        const char *cells[KIND_COLUMNS + 3];
    } rows[MOST_KINDS + 1] = {
        {{"", "HOSTS", "NODES", text_same(noun_of(summary), "run") ? "RUNS" : "RANKS", "GPUS",
          "IDLE", "METHOD", "MPS"}}};
    int count = summary->kind_count < MOST_KINDS ? summary->kind_count : MOST_KINDS;
    for (int i = 0; i < count; i++) {
        const struct node_kind *kind = &summary->kinds[i];
        rows[i + 1] = (struct line){{kind->findings ? "!" : " ",
                                     host_list(text->arena, &kind->hosts, WIDEST_CELL),
                                     arena_printf(text->arena, "%d", kind->hosts.count)}};
        memcpy(rows[i + 1].cells + 3, kind->cells, sizeof kind->cells);
    }
    layout_table(text, (const char *const *)rows, count + 1, COUNT_OF(rows->cells));
    if (count < summary->kind_count)
        text_printf(text, "   and %d more kinds of node\n", summary->kind_count - count);
}

static const char *joined(struct arena *arena, struct string_list names)
{
    struct text text = text_new(arena);
    for (int i = 0; i < names.count; i++)
        text_join(&text, " + ", names.items[i]);
    return text.data;
}

static void show_platform(struct text *text, const struct job_summary *summary)
{
    static const char *const labels[PLATFORM_COUNT] = {"", "driver ", "CUDA ", "gpuaffinity "};
    struct arena *arena = text->arena;
    struct text line = text_new(arena);
    for (enum platform part = 0; part < PLATFORM_COUNT; part++)
        if (summary->platform[part].count)
            text_join(
                &line, ", ",
                arena_printf(arena, "%s%s", labels[part], joined(arena, summary->platform[part])));
    if (line.length)
        layout_wrap(text, "", "  ", text_printable(arena, line.data));
}

static void show_usage(struct text *text, const double *figures, double seconds)
{
    struct arena *arena = text->arena;
    if (figures[FIGURE_GPU_HOURS] < 0)
        return;
    text_printf(text, "\nElapsed      %s\n", figure_duration(arena, seconds));
    text_printf(text, "GPU-hours    %.2f, of which %.2f unused\n", figures[FIGURE_GPU_HOURS],
                figures[FIGURE_UNUSED_HOURS]);
    if (figures[FIGURE_BUSY] >= 0)
        text_printf(text, "Idle         %.2f GPU-hours\nBusy         %s\n",
                    figures[FIGURE_IDLE_HOURS], figure_bar(arena, figures[FIGURE_BUSY]));
    if (figures[FIGURE_SMS] >= 0)
        text_printf(text, "SMs in use   %s\n", figure_bar(arena, figures[FIGURE_SMS]));
    if (figures[FIGURE_ENERGY] >= 0)
        text_printf(text, "Energy       %.3f kWh\n", figures[FIGURE_ENERGY]);
}

static struct string_list program_names(struct arena *arena, const struct job_summary *summary)
{
    struct string_list names = {0};
    for (int i = 0; i < summary->program_count; i++)
        if (summary->programs[i].name)
            string_list_add(arena, &names, summary->programs[i].name);
    return names;
}

static const char *job_title(struct arena *arena, const struct job_summary *summary)
{
    return summary->job && summary->first->attempt > 1
               ? arena_printf(arena, "%s (attempt %d)", summary->job, summary->first->attempt)
               : summary->job;
}

void job_show_text(struct text *text, const struct job_summary *summary)
{
    struct arena *arena = text->arena;
    struct text title = text_new(arena);
    text_printf(&title, "Job %s", summary->job ? job_title(arena, summary) : "with no id");
    struct string_list programs = program_names(arena, summary);
    for (int i = 0; i < programs.count; i++)
        text_join(&title, i ? " + " : ", ", programs.items[i]);
    if (summary->user)
        text_printf(&title, " of %s", summary->user);
    const char *noun = noun_of(summary);
    text_printf(&title, ": %d %s%s on %d node%s", summary->ranks, noun,
                summary->ranks == 1 ? "" : "s", summary->nodes, summary->nodes == 1 ? "" : "s");
    layout_wrap(text, "", "  ", text_printable(arena, title.data));
    show_platform(text, summary);
    text_add(text, "\n");
    show_kinds(text, summary);
    show_usage(text, summary->usage.of, summary->elapsed_seconds);
    double peak_mib = summary->usage.of[FIGURE_PEAK];
    if (runs_have_ended(&summary->ensemble))
        runs_show_text(text, &summary->ensemble);
    else if (peak_mib >= 0)
        text_printf(text, "Peak memory  %s\n", figure_memory(arena, peak_mib));
    if (summary->runs && !runs_have_ended(&summary->ensemble) && peak_mib > 0)
        runs_suggest_size(text, peak_mib);
    if (summary->unended_count) {
        const char *numbers = number_set_format(arena, &summary->unended);
        text_add(text, "\n");
        layout_wrap(text, "", "",
                    arena_printf(arena,
                                 "%d %s%s not ended%s%s. Such a %s still runs, hangs, or died with "
                                 "no report-file to write to.",
                                 summary->unended_count, noun,
                                 summary->unended_count == 1 ? " has" : "s have",
                                 numbers ? ": " : "", numbers ? numbers : "", noun));
    }
    if (summary->unconfirmed_ranks) {
        text_add(text, "\n");
        layout_wrap(text, "", "",
                    arena_printf(arena,
                                 "The GPU of %d %s%s is not confirmed: the library saw no MPI or "
                                 "CUDA call there. The table shows what 'run' meant.",
                                 summary->unconfirmed_ranks, noun,
                                 summary->unconfirmed_ranks == 1 ? "" : "s"));
    } else if (!summary->finding_count && !summary->unended_count) {
        if (summary->elapsed_seconds < 0 || summary->work == WORK_NOT_SEEN)
            text_printf(text, "\nThe %ss were placed well%s\n", noun,
                        summary->elapsed_seconds < 0
                            ? ". Only --usage tells how they worked and ended."
                            : ", but not every GPU was seen to work.");
        else
            text_add(text,
                     summary->work == WORK_SEEN
                         ? "\nNothing is wrong.\n"
                         : "\nThe job was too short to judge: a GPU had hardly begun to work.\n");
    }
    for (const struct job_finding *found = summary->findings;
         found < summary->findings + summary->finding_count; found++) {
        struct text line = text_new(arena);
        if (found->found.finding == FOUND_MISSING_RANKS)
            text_printf(&line, " (%d)", summary->missing_ranks);
        if ((found->found.finding == FOUND_FAILED && !(found->found.rank->facts & FACT_RUN)) ||
            found->found.finding == FOUND_UNEVEN)
            text_printf(&line, " (%s)",
                        found->found.finding == FOUND_FAILED ? summary->first_failure
                                                             : summary->busiest);
        if (found->hosts.count)
            text_printf(&line, " on %s", host_list(arena, &found->hosts, WIDEST_LIST));
        if (programs.count > 1 && found->found.rank->program)
            text_printf(&line, " in %s", text_printable(arena, found->found.rank->program));
        found_show(text, &found->found, line.data);
    }
}

static void add_strings(struct text *text, const struct string_list *strings)
{
    text_add(text, "[");
    for (int i = 0; i < strings->count; i++) {
        text_add(text, i ? "," : "");
        text_json(text, strings->items[i]);
    }
    text_add(text, "]");
}

void job_show_json(struct text *text, const struct job_summary *summary)
{
    text_add(text, "{\"job\":");
    text_json(text, summary->job);
    text_add(text, ",\"user\":");
    text_json(text, summary->user);
    text_printf(text, ",\"attempt\":%d,\"programs\":", summary->first->attempt);
    struct string_list programs = program_names(text->arena, summary);
    add_strings(text, &programs);
    text_printf(text, ",\"ranks\":%d,\"nodes\":%d,\"idle_gpus\":%d", summary->ranks, summary->nodes,
                summary->idle_gpus);
    text_printf(text, ",\"runs\":%d,\"unconfirmed_ranks\":%d", summary->runs,
                summary->unconfirmed_ranks);
    text_printf(text, ",\"unended_ranks\":%d", summary->unended_count);
    figure_json(text, "elapsed_seconds", summary->elapsed_seconds, 3);
    for (enum platform part = 0; part < PLATFORM_COUNT; part++) {
        text_printf(text, ",\"%s\":", row_platform_fields[part]);
        add_strings(text, &summary->platform[part]);
    }
    row_add_json_figures(text, &summary->usage);
    text_add(text, ",\"ensemble\":");
    runs_show_json(text, &summary->ensemble);
    text_add(text, ",\"findings\":[");
    for (int i = 0; i < summary->finding_count; i++) {
        text_printf(text, "%s{\"code\":\"%s\",\"hosts\":", i ? "," : "",
                    finding_table[summary->findings[i].found.finding].code);
        add_strings(text, &summary->findings[i].hosts);
        text_add(text, ",");
        cure_show_json(text, &summary->findings[i].found.cure);
        text_add(text, ",\"program\":");
        text_json(text, summary->findings[i].found.rank->program);
        text_add(text, "}");
    }
    text_add(text, "]}\n");
}

struct row job_show_row(struct arena *arena, const struct job_summary *summary)
{
    struct row row = {job_title(arena, summary),
                      summary->user,
                      joined(arena, program_names(arena, summary)),
                      1,
                      summary->nodes,
                      summary->ranks,
                      summary->gpus,
                      summary->idle_gpus,
                      .usage = summary->usage,
                      .elapsed_seconds = summary->elapsed_seconds};
    for (enum platform part = 0; part < PLATFORM_COUNT; part++)
        row.platform[part] = joined(arena, summary->platform[part]);
    for (int i = 0; i < summary->finding_count; i++)
        row.jobs_with[summary->findings[i].found.finding] = 1;
    return row;
}
