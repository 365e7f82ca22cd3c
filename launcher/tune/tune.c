#include "tune.h"

#include "common/layout.h"
#include "common/self.h"
#include "rank_counts.h"
#include "trial_output.h"
#include "trial_process.h"
#include "tune_show.h"
#include "util/clock.h"
#include "util/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void say(const char *words)
{
    file_write(STDERR_FILENO, words);
}

static void announce(const struct tuning *tuning)
{
    static const enum key varied[] = {KEY_MPS, KEY_POLICY, KEY_MPS_SHARE, KEY_CPUS, KEY_THREADS};
    struct arena *arena = tuning->line.invocation->arena;
    struct text text = text_new(arena), kept = text_new(arena);
    text_printf(&text,
                "Your job will run many times, in this directory. Ctrl-C stops that.\n"
                "Each trial's output is kept in %s.\n",
                tuning->directory);
    for (int i = 0; i < COUNT_OF(varied); i++)
        if (tuning->line.is_given[varied[i]])
            text_join(&kept, ", ", setting_table[varied[i]].key);
    if (kept.length)
        text_printf(&text, "Your settings stay, so these are not varied: %s.\n", kept.data);
    if (!tuning->line.has_placeholder)
        text_add(&text, "The line has no " RANKS_PLACEHOLDER ", so its number of ranks stays.\n");
    text_add(&text, "\n");
    say(text.data);
}

static void show_results(const struct tuning *tuning)
{
    const struct invocation *invocation = tuning->line.invocation;
    struct text text = text_new(invocation->arena);
    say("\n");
    (invocation->options[OPTION_JSON] ? tune_show_json : tune_show)(&text, tuning);
    command_print(invocation, &text);
}

static const char *failure_of(struct arena *arena, int status)
{
    return WIFSIGNALED(status) ? arena_printf(arena, "was ended by signal %d", WTERMSIG(status))
           : status            ? arena_printf(arena, "failed with status %d", WEXITSTATUS(status))
                               : NULL;
}

/* The results so far are not lost. */
static _Noreturn void give_up(const struct tuning *tuning, const char *cause, const char *cure)
{
    show_results(tuning);
    command_fail(tuning->line.invocation, STATUS_MISTAKE, cause, cure);
}

static struct process_end run_into(const struct tuning *tuning, const char *path,
                                   struct string_list words, const char *output)
{
    struct arena *arena = tuning->line.invocation->arena;
    struct process_end end = trial_process_run(arena, path, words, output);
    if (end.error)
        give_up(tuning,
                arena_printf(arena, "cannot start a trial that writes to %s: %s", output,
                             strerror(end.error)),
                "see that the disk has room, and that the job and --prepare leave that directory "
                "alone");
    return end;
}

static void prepare(const struct tuning *tuning, struct way way)
{
    struct arena *arena = tuning->line.invocation->arena;
    const char *command = tuning->line.invocation->options[OPTION_PREPARE],
               *output = tune_show_file(tuning, tuning->trials + 1, "-prepare");
    if (!command)
        return;
    struct string_list words = string_list_split(arena, "sh -c", " ");
    string_list_add(arena, &words, user_line_fill(arena, command, way.ranks));
    const char *failure = failure_of(arena, run_into(tuning, "/bin/sh", words, output).status);
    if (failure && !trial_process_stop_signal())
        give_up(tuning, arena_printf(arena, "--prepare %s %s", text_quote(arena, command), failure),
                arena_printf(arena, "see %s", output));
}

static _Noreturn void refuse_pattern(const struct tuning *tuning, struct trial_output printed,
                                     const char *output)
{
    struct arena *arena = tuning->line.invocation->arena;
    say("printed no match\n");
    tune_flags_refuse(tuning->line.invocation, tuning->flags.judge,
                      printed.misread ? arena_printf(arena, "matches %s, which is no plain number",
                                                     text_quote(arena, printed.misread))
                                      : "matches nothing that the job printed",
                      arena_printf(arena, "compare it with %s", output));
}

static bool has_good_trial(const struct search *search)
{
    for (int i = 0; i < search->result_count; i++)
        if (search->results[i].count)
            return true;
    return false;
}

static void note_trial(struct tuning *tuning, struct way way, struct process_end end,
                       const char *output)
{
    struct arena *arena = tuning->line.invocation->arena;
    const regex_t *pattern = tuning->flags.pattern;
    struct trial_output printed = trial_output_read(arena, output, pattern);
    const char *failure = failure_of(arena, end.status);
    if (!failure && pattern && !printed.has_number) {
        if (!has_good_trial(&tuning->search))
            refuse_pattern(tuning, printed, output);
        failure = "printed no match";
    }
    struct way_result *result = search_result_for(arena, &tuning->search, way);
    struct text text = text_new(arena);
    if (failure)
        text_printf(&text, "%s; see %s\n", failure, output);
    else
        text_printf(&text, "%.2f s%s\n", end.seconds,
                    pattern ? arena_printf(arena, ", printed %g", printed.number) : "");
    if (printed.message && (failure || !result->count))
        layout_wrap(&text, "  ", "  ", printed.message);
    say(text.data);
    if (failure) {
        result->failed_trial = tuning->trials;
        return;
    }
    result->seconds[result->count] = end.seconds;
    result->costs[result->count++] = !pattern                               ? end.seconds
                                     : tuning->flags.judge == OPTION_METRIC ? -printed.number
                                                                            : printed.number;
}

static void try_way(struct tuning *tuning, struct way way)
{
    struct arena *arena = tuning->line.invocation->arena;
    const char *output = tune_show_file(tuning, ++tuning->trials, "");
    say(arena_printf(arena, "Trial %d (%s): ", tuning->trials, tune_show_way(tuning, way)));
    struct process_end end =
        run_into(tuning, self_command(arena), user_line_command(&tuning->line, way), output);
    if (trial_process_stop_signal())
        say("interrupted\n");
    else
        note_trial(tuning, way, end, output);
}

static void check_input(const struct invocation *invocation)
{
    if (trial_process_has_piped_input())
        command_fail(invocation, STATUS_MISTAKE,
                     "the input is a pipe, which only one trial could read",
                     "save it, and add '< FILE'; or add '< /dev/null' if the job reads none");
}

static bool may_start(const struct tuning *tuning, long long start_ms)
{
    bool is_spent =
        tuning->trials && (double)(clock_ms() - start_ms) / 1000 >= tuning->flags.budget_seconds;
    if (is_spent)
        say("The budget is spent, so the search ends early.\n");
    return !is_spent && !trial_process_stop_signal();
}

int command_tune(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    long long start_ms = clock_ms();
    struct tuning tuning = {.flags = tune_flags_read(invocation)};
    tuning.line = user_line_read(invocation);
    trial_process_set_up();
    check_input(invocation);
    tuning.search = rank_counts_search(&tuning.line, tuning.flags.ranks);
    tuning.directory = mkdtemp(arena_strdup(arena, "gpuaffinity-tune-XXXXXX"));
    if (!tuning.directory)
        command_fail(invocation, STATUS_MISTAKE,
                     arena_printf(arena, "cannot make a directory here for the trials' output: %s",
                                  strerror(errno)),
                     "start 'tune' in a directory that you may write to");
    announce(&tuning);
    for (struct way way; search_next(&tuning.search, &way) && may_start(&tuning, start_ms);) {
        prepare(&tuning, way);
        if (!may_start(&tuning, start_ms))
            break;
        try_way(&tuning, way);
        check_input(invocation); /* whose writer may have been slow */
    }
    show_results(&tuning);
    trial_process_pass_on_signal();
    return search_winner(&tuning.search) ? 0 : 1;
}
