#include "sampling.h"

#include "util/clock.h"
#include "util/file.h"
#include "util/helper.h"
#include "util/node_socket.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CONNECT_MS = 200, ANSWER_MS = 2000, PAUSE_MS = 2 };

static const char *verdicts_runner(const struct decision *decision)
{
    return decision_is_task(decision) ? environment_get(VERDICT_VARIABLE) : NULL;
}

/* A site that collects usage must not add to everyone's output. */
bool sampling_wants_verdict(const struct settings *settings)
{
    const struct value *of = settings->of;
    return (of[KEY_REPORT].word != REPORT_OFF && of[KEY_REPORT_FILE].word != WORD_OTHER) ||
           of[KEY_USAGE].origin.layer > LAYER_SITE;
}

const char *sampling_name(struct arena *arena, const struct decision *decision)
{
    if (verdicts_runner(decision))
        return arena_printf(arena, SOCKET_TASK_SAMPLER, verdicts_runner(decision));
    return arena_printf(arena, SOCKET_SAMPLER, decision->helper_namespace, decision->launch_key);
}

static void add_text(struct text *message, const char *string)
{
    text_append(message, string ? string : "", string ? strlen(string) + 1 : 1);
}

static struct text message_for(struct arena *arena, const struct decision *decision,
                               struct report report, struct gpu_group used, enum sampling_verb verb,
                               bool is_repeat)
{
    const struct value *of = report.node->config.settings.of;
    const struct rank *rank = &report.placement->rank;
    struct report_lines due = report_paths(arena, &report);
    const char *path = due.path, *site_path = due.site_path;
    bool has_launcher = rank->launcher || rank->has_unknown_launcher;
    struct sampling_header header = {
        .verb = verb,
        .run = decision_run_key(arena, decision),
        .self = text_hash(procfs_name(arena, procfs_identify(decision->pid))),
        .is_repeat = is_repeat,
        .format = of[KEY_REPORT].word,
        .is_observed = report.is_observed,
        .wants_verdict = (!report.node->ensemble || verdicts_runner(decision)) &&
                         sampling_wants_verdict(&report.node->config.settings),
        .is_in_ensemble = report.node->ensemble,
        .is_separate_run = decision_is_separate_run(decision),
        .asks_for_lines = !report.node->config.settings.reports_only_end,
        .is_first_rank = rank_number(rank) <= 0,
        .world_size = has_launcher ? rank->world_size : 1,
        .local_size = has_launcher ? rank->local_size : 1,
        .start_ms = decision->start_ms};
    struct text message = text_new(arena), json = text_new(arena);
    report.event = EVENT_END;
    report_json_start(&json, &report);
    text_append(&message, (const char *)&header, sizeof header);
    add_text(&message, json.data);
    add_text(&message, report_speaker(arena, report.node->names.host, rank));
    add_text(&message, path ? file_absolute_path(arena, path) : NULL);
    add_text(&message, report_path_of_all(arena, &report));
    add_text(&message, site_path ? file_absolute_path(arena, site_path) : NULL);
    for (int i = 0; i < used.count + report.gpus.count; i++) {
        const struct gpu *gpu = i < used.count ? used.gpus[i] : report.gpus.gpus[i - used.count];
        add_text(&message, gpu->uuid);
        add_text(&message, gpu_label(arena, gpu));
        enum sampled_use use = i < used.count             ? USE_SEEN
                               : report.never_called_cuda ? USE_NONE
                               : i == used.count && report.progress == CONTEXT_CAME_FIRST
                                   ? USE_READY
                                   : USE_GIVEN;
        add_text(&message, (char[]){(char)use, '\0'});
    }
    return message;
}

bool sampling_deliver(struct arena *arena, const char *command, const char *name,
                      struct text message, struct number_set descriptors)
{
    int connection =
        helper_call(arena, command, name, "usage", (const char *[]){name, NULL}, environ);
    bool is_sent = node_socket_send(connection, message.data, message.length, descriptors);
    close(connection);
    return is_sent;
}

void sampling_ask(struct arena *arena, const struct decision *decision, const struct report *report,
                  struct gpu_group used, enum sampling_verb verb, bool is_repeat,
                  struct diagnostics *diagnostics)
{
    const char *command = decision->command, *name = sampling_name(arena, decision);
    struct text message = message_for(arena, decision, *report, used, verb, is_repeat);
    bool is_sent = false;
    for (long long deadline = clock_ms() + CONNECT_MS;
         command &&
         !(is_sent = sampling_deliver(arena, command, name, message, (struct number_set){0})) &&
         clock_pause(PAUSE_MS, deadline);)
        continue;
    if (!is_sent)
        sampling_warn(command ? "cannot be started" : "is not installed with this library",
                      diagnostics);
}

enum sampling_result sampling_end(const char *name, enum sampling_verb verb, int exit_status)
{
    int saved_errno = errno, connection = node_socket_call(name);
    struct sampling_header header = {.verb = verb, .exit_status = exit_status};
    enum sampling_result result = SAMPLER_IS_SILENT;
    /* Neither the heap nor a handler's stack can be counted on. */
    char *answer = mmap(NULL, SAMPLING_LONGEST_MESSAGE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (answer != MAP_FAILED && send(connection, &header, sizeof header, MSG_NOSIGNAL) >= 0 &&
        clock_await(connection, clock_ms() + ANSWER_MS) &&
        recv(connection, answer, SAMPLING_LONGEST_MESSAGE - 1, 0) > 0) {
        result = (enum sampling_result)answer[0];
        file_write(STDERR_FILENO, answer + 1);
    }
    if (answer != MAP_FAILED)
        munmap(answer, SAMPLING_LONGEST_MESSAGE);
    close(connection);
    errno = saved_errno;
    return result;
}

void sampling_warn(const char *what, struct diagnostics *diagnostics)
{
    struct arena arena = {0};
    diagnostics_advise(
        diagnostics, SCOPE_SOME_RANKS, "usage-failed",
        arena_printf(&arena,
                     "the report lacks the GPUs' usage, because 'gpuaffinity helper usage' %s",
                     what),
        (struct cure){.settings = "usage = no",
                      .advice = "check the installation with 'gpuaffinity doctor'"});
    arena_free(&arena);
}
