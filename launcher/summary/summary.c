#include "summary.h"

#include "findings/cures.h"
#include "job_show.h"
#include "ranking.h"
#include "util/loader.h"

#include <dlfcn.h>

static record_reader *load_reader(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    void *module = dlopen(
        arena_printf(arena, "%s/" RECORD_MODULE, invocation->sources.library_directory), RTLD_NOW);
    record_reader *reader =
        module ? (record_reader *)loader_symbol(module, LOADER_NAME_OF(RECORD_READER)) : NULL;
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

/* Returns whether anything was found. With a ranking, it prints nothing. */
static bool go_through_jobs(const struct invocation *invocation, struct records rest,
                            struct ranking *ranking)
{
    bool has_findings = false, as_json = invocation->options[OPTION_JSON];
    for (struct records job; (job = jobs_next(&rest)).count;) {
        struct arena scratch = {0};
        struct text text = text_new(&scratch);
        struct job_summary summary = job_summary_of(&scratch, job);
        has_findings |= summary.finding_count > 0;
        if (ranking) {
            ranking_add(ranking, &summary);
        } else {
            (as_json ? job_show_json : job_show_text)(&text, &summary);
            text_add(&text, rest.count && !as_json ? "\n\n" : "");
            command_print(invocation, &text);
        }
        arena_free(&scratch);
    }
    return has_findings;
}

int command_summary(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    const char *by = invocation->options[OPTION_BY] ? invocation->options[OPTION_BY] : "job";
    if (!text_matches_any("job program user", by))
        command_fail(invocation, STATUS_MISTAKE,
                     arena_printf(arena, "--by %s: there is no such value", text_quote(arena, by)),
                     "use job, program or user");
    if (!invocation->arguments[0])
        command_fail(invocation, STATUS_MISTAKE, "'summary' needs reports to read",
                     "name files or directories, or - for standard input");
    bool strict = is_strict(invocation);

    struct diagnostics diagnostics = {0};
    struct records all =
        jobs_sort(intake_read(arena, load_reader(invocation), invocation->arguments, &diagnostics));
    struct string_list site =
        config_site_files(arena, invocation->sources.library_directory, &diagnostics);
    struct ranking ranking = {.arena = arena,
                              .is_by_user = text_same(by, "user"),
                              .site_file = site.items[site.count - 1]};
    if (text_same(by, "program")) /* whose cures hold for all of its jobs */
        cures_share_habits(all);
    bool has_findings = go_through_jobs(invocation, all, text_same(by, "job") ? NULL : &ranking);
    struct text text = text_new(arena);
    ranking_show(&text, &ranking, invocation->options[OPTION_JSON]);
    command_print(invocation, &text);
    command_deliver(invocation, &diagnostics, NULL);
    return strict && has_findings;
}
