#include "row.h"

#include "common/figures.h"

#include <string.h>

/* Prometheus wants base units. */
static const struct {
    const char *field;
    int decimals;
    const char *metric, *help;
    double scale;
} figure_table[FIGURE_COUNT] = {
    [FIGURE_GPU_HOURS] = {"gpu_hours", 6, "gpu_seconds", "GPU time that was held.", 3600},
    [FIGURE_UNUSED_HOURS] = {"unused_gpu_hours", 6, "unused_gpu_seconds",
                             "GPU time that was held and used by no rank.", 3600},
    [FIGURE_BUSY] = {"busy_percent", 1, "busy_ratio",
                     "Fraction of the time held in which a kernel ran.", 0.01},
    [FIGURE_SMS] = {"sm_percent", 1, "sm_ratio", "Fraction of the SMs in use over the time held.",
                    0.01},
    [FIGURE_ENERGY] = {"energy_kwh", 6, "energy_joules", "Energy of the GPUs that were used.",
                       3.6e6},
    [FIGURE_PEAK] = {"memory_peak_mib", 0, "memory_peak_bytes",
                     "Most GPU memory that one rank had.", 1024 * 1024},
    [FIGURE_IDLE_HOURS] = {"idle_gpu_hours", 6, "idle_gpu_seconds",
                           "GPU time that was held and in which no kernel ran.", 3600},
};

const char *const row_platform_fields[PLATFORM_COUNT] = {"gpu_models", "driver_versions",
                                                         "cuda_versions", "versions"};

void row_add_json_figures(struct text *text, const struct usage_figures *usage)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        figure_json(text, figure_table[figure].field, usage->of[figure],
                    figure_table[figure].decimals);
}

/* A spreadsheet would take some names for formulas, and keeps what follows an apostrophe as text.
 */
static void add_csv_name(struct text *text, const char *lead, const char *name)
{
    text_add(text, lead);
    name = name ? text_printable(text->arena, name) : "";
    text_add(text, *name && strchr("=+-@", *text_skip_spaces(name)) ? "\"'" : "\"");
    for (; *name; name++)
        text_append(text, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1);
    text_add(text, "\"");
}

static const char *csv_figure(struct arena *arena, const struct row *row, enum figure figure)
{
    return figure_text(arena, row->usage.of[figure], figure_table[figure].decimals, "");
}

void rows_csv(struct text *text, const char *by, const struct row *rows, int count)
{
    bool are_jobs = text_same(by, "job");
    text_printf(text, "%s,ranks,gpus,idle_gpus",
                are_jobs ? "job,user,programs,nodes" : arena_printf(text->arena, "%s,jobs", by));
    for (enum figure figure = 0; figure < FIGURE_IDLE_HOURS; figure++)
        text_printf(text, ",%s", figure_table[figure].field);
    text_add(text, are_jobs ? ",findings,elapsed_seconds" : ",findings");
    for (enum platform part = 0; are_jobs && part < PLATFORM_COUNT; part++)
        text_printf(text, ",%s", row_platform_fields[part]);
    /* Last, so that columns keep their positions from release to release. */
    text_printf(text, ",%s\n", figure_table[FIGURE_IDLE_HOURS].field);

    for (const struct row *row = rows; row < rows + count; row++) {
        add_csv_name(text, "", row->name);
        if (are_jobs) {
            add_csv_name(text, ",", row->user);
            add_csv_name(text, ",", row->programs);
        }
        text_printf(text, ",%lld,%lld,%lld,%lld,", are_jobs ? row->nodes : row->jobs, row->ranks,
                    row->gpus, row->idle_gpus);
        for (enum figure figure = 0; figure < FIGURE_IDLE_HOURS; figure++)
            text_printf(text, "%s,", csv_figure(text->arena, row, figure));
        for (int finding = 0, shown = 0; finding < FINDING_COUNT; finding++)
            if (row->jobs_with[finding])
                text_printf(text, "%s%s", shown++ ? " " : "", finding_table[finding].code);
        if (are_jobs)
            text_printf(text, ",%s", figure_text(text->arena, row->elapsed_seconds, 3, ""));
        for (enum platform part = 0; are_jobs && part < PLATFORM_COUNT; part++)
            add_csv_name(text, ",", row->platform[part]);
        text_printf(text, ",%s\n", csv_figure(text->arena, row, FIGURE_IDLE_HOURS));
    }
}

static void add_label(struct text *labels, const char *label, const char *value)
{
    text_printf(labels, "%s%s=\"", labels->length ? "," : "", label);
    /* Prometheus refuses two series with the same labels, so odd bytes must stay apart. */
    const char *printable = text_printable(labels->arena, value ? value : "");
    if (value && !text_same(printable, value))
        printable = arena_printf(labels->arena, "%s~%llx", printable, text_hash(value));
    for (; *printable; printable++) {
        text_add(labels, strchr("\"\\", *printable) ? "\\" : "");
        text_append(labels, printable, 1);
    }
    text_add(labels, "\"");
}

/* Prometheus keeps the label `job` for itself, and refuses two samples with the same labels. */
static const char *labels_of(struct arena *arena, const char *by, const struct row *row,
                             int position)
{
    struct text labels = text_new(arena);
    if (!text_same(by, "job")) {
        add_label(&labels, by, row->name);
        return labels.data;
    }
    add_label(&labels, "job_id",
              row->name ? row->name : arena_printf(arena, "none-%d", position + 1));
    add_label(&labels, "user", row->user);
    add_label(&labels, "program", row->programs);
    return labels.data;
}

static void start_metric(struct text *text, const char *metric, const char *help)
{
    text_printf(text, "# HELP gpuaffinity_%s %s\n# TYPE gpuaffinity_%s gauge\n", metric, help,
                metric);
}

void rows_prometheus(struct text *text, const char *by, const struct row *rows, int count)
{
    static const struct {
        const char *metric, *help;
        size_t offset;
    } counts[] = {{"jobs", "Jobs that reported.", offsetof(struct row, jobs)},
                  {"ranks", "Ranks that reported.", offsetof(struct row, ranks)},
                  {"idle_gpus", "GPUs that no rank was on.", offsetof(struct row, idle_gpus)}};
    const char **labels = arena_alloc(text->arena, count, sizeof *labels);
    for (int i = 0; i < count; i++)
        labels[i] = labels_of(text->arena, by, &rows[i], i);

    for (int kind = 0; kind < COUNT_OF(counts); kind++) {
        start_metric(text, counts[kind].metric, counts[kind].help);
        for (int i = 0; i < count; i++)
            text_printf(text, "gpuaffinity_%s{%s} %lld\n", counts[kind].metric, labels[i],
                        *(const long long *)((const char *)&rows[i] + counts[kind].offset));
    }
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        start_metric(text, figure_table[figure].metric, figure_table[figure].help);
        for (int i = 0; i < count; i++)
            if (rows[i].usage.of[figure] >= 0)
                text_printf(text, "gpuaffinity_%s{%s} %.12g\n", figure_table[figure].metric,
                            labels[i], rows[i].usage.of[figure] * figure_table[figure].scale);
    }
    start_metric(text, "findings", "Jobs with the finding of this code.");
    for (int i = 0; i < count; i++)
        for (enum finding finding = 0; finding < FINDING_COUNT; finding++)
            if (rows[i].jobs_with[finding])
                text_printf(text, "gpuaffinity_findings{%s,code=\"%s\"} %lld\n", labels[i],
                            finding_table[finding].code, rows[i].jobs_with[finding]);
}
