#include "summary.h"

#include "findings/cures.h"
#include "gpu_seconds.h"
#include "job_show.h"
#include "period.h"
#include "ranking.h"
#include "util/loader.h"

#include <dlfcn.h>

static report_reader *load_reader(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    void *module = dlopen(
        arena_printf(arena, "%s/" REPORT_MODULE, invocation->sources.library_directory), RTLD_NOW);
    report_reader *reader =
        module ? (report_reader *)loader_symbol(module, LOADER_NAME_OF(REPORT_READER)) : NULL;
    if (!reader)
        command_fail(
            invocation, STATUS_MISTAKE,
            arena_printf(arena, "'summary' needs a module that does not load (%s)", dlerror()),
            "install Jansson with its headers, then build and install gpuaffinity again");
    return reader;
}

/* Only the flag counts: a job's own `strict` has another meaning. */
static bool is_strict(const struct invocation *invocation)
{
    struct settings settings = {0};
    struct diagnostics diagnostics = {0};
    for (int i = 0; i < invocation->sources.flag_count; i++)
        settings_set(invocation->arena, &settings, KEY_STRICT, invocation->sources.flags[i].text,
                     (struct origin){LAYER_FLAG, "--strict", 0}, &diagnostics);
    command_deliver(invocation, &diagnostics, NULL);
    return settings.of[KEY_STRICT].word == STRICT_YES;
}

static enum format format_of(const struct invocation *invocation)
{
    static const char *const names[FORMAT_COUNT] = {"text", "json", "csv", "prometheus"};
    const char *name = invocation->options[OPTION_FORMAT];
    enum format format = invocation->options[OPTION_JSON] ? FORMAT_JSON : FORMAT_TEXT;
    if (name && format == FORMAT_JSON && !text_alike(name, names[format]))
        command_fail(invocation, STATUS_MISTAKE, "--json and --format ask for two formats",
                     "leave one out");
    while (name && format < FORMAT_COUNT && !text_alike(name, names[format]))
        format++;
    if (format == FORMAT_COUNT)
        command_fail(invocation, STATUS_MISTAKE,
                     arena_printf(invocation->arena, "--format %s: there is no such value",
                                  text_quote(invocation->arena, name)),
                     "use text, json, csv or prometheus");
    return format;
}

/* Returns whether anything was found. With a ranking, it prints nothing. */
static bool go_through_jobs(const struct invocation *invocation, struct records rest,
                            enum format format, struct ranking *ranking)
{
    struct row *rows = NULL;
    int count = 0;
    bool has_findings = false, is_table = format == FORMAT_CSV || format == FORMAT_PROMETHEUS;
    for (struct records job; (job = jobs_next(&rest)).count;) {
        struct arena scratch = {0};
        struct text text = text_new(&scratch);
        struct job_summary summary = job_summary_of(&scratch, job);
        has_findings |= summary.finding_count > 0;
        if (ranking) {
            ranking_add(ranking, &summary);
        } else if (is_table) {
            ARENA_PUSH(invocation->arena, rows, count, job_show_row(invocation->arena, &summary));
        } else {
            (format == FORMAT_JSON ? job_show_json : job_show_text)(&text, &summary);
            text_add(&text, rest.count && format == FORMAT_TEXT ? "\n\n" : "");
            command_print(invocation, &text);
        }
        arena_free(&scratch);
    }
    if (is_table && !ranking) {
        struct text text = text_new(invocation->arena);
        (format == FORMAT_CSV ? rows_csv : rows_prometheus)(&text, "job", rows, count);
        command_print(invocation, &text);
    }
    return has_findings;
}

int command_summary(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    const char *by = invocation->options[OPTION_BY] ? invocation->options[OPTION_BY] : "job";
    if (!text_matches_any("job program user host account month", by))
        command_fail(invocation, STATUS_MISTAKE,
                     arena_printf(arena, "--by %s: there is no such value", text_quote(arena, by)),
                     "use job, program, user, host, account or month");
    if (!invocation->arguments[0])
        command_fail(invocation, STATUS_MISTAKE, "'summary' needs reports to read",
                     "name files or directories, or - for standard input");
    bool strict = is_strict(invocation), is_ranked = !text_same(by, "job");
    enum format format = format_of(invocation);
    struct period period = period_of(invocation);

    struct diagnostics diagnostics = {0};
    struct records read =
        jobs_sort(intake_read(arena, load_reader(invocation), invocation->arguments, &diagnostics));
    gpu_seconds_work_out(read);
    struct records all = period_keep_jobs(period, read);

    struct string_list site =
        config_site_files(arena, invocation->sources.library_directory, &diagnostics);
    struct ranking ranking = {arena, by, .sources = &invocation->sources,
                              .site_file = site.items[site.count - 1]};
    if (text_same(by, "program")) /* whose cures hold for all of its jobs */
        cures_share_habits(all);
    if (text_same(by, "month"))
        period_name_months(arena, all);
    bool has_findings = go_through_jobs(invocation, all, format, is_ranked ? &ranking : NULL);

    struct text text = text_new(arena);
    if (is_ranked)
        ranking_show(&text, &ranking, all, format);
    if (read.count && !all.count && format == FORMAT_TEXT)
        text_add(&text, "No job ended in that period.\n");
    command_print(invocation, &text);
    command_deliver(invocation, &diagnostics, NULL);
    return strict && has_findings;
}
