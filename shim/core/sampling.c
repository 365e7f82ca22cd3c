#include "sampling.h"

#include "util/clock.h"
#include "util/file.h"
#include "util/helper.h"
#include "util/node_socket.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CONNECT_MS = 200, ANSWER_MS = 2000, PAUSE_MS = 2 };

const char *sampling_name(struct arena *arena, const struct rank *rank)
{
    return arena_printf(arena, "usage/%llx", job_launch_key(arena, rank));
}

static bool connect_to(int connection, const char *name)
{
    struct ucred sampler = {0};
    return node_socket_connect(connection, name) &&
           getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &sampler,
                      &(socklen_t){sizeof sampler}) == 0 &&
           sampler.uid == geteuid();
}

static void add_text(struct text *message, const char *string)
{
    text_append(message, string ? string : "", string ? strlen(string) + 1 : 1);
}

static struct text message_for(struct arena *arena, const struct decision *decision,
                               struct report report, struct gpu_group used, enum sampling_verb verb)
{
    struct sampling_header header = {
        .verb = verb,
        .replaces = decision->role.follows_run ? decision->inherited.writer.pid : 0,
        .is_json = report.node->config.settings.of[KEY_REPORT].word == REPORT_JSON,
        .is_observed = report.is_observed,
        .start_ms = decision->start_ms};
    const char *path = report_path(arena, &report);
    struct text message = text_new(arena);
    report.event = EVENT_END;
    text_append(&message, (const char *)&header, sizeof header);
    add_text(&message, header.is_json ? report_line(arena, &report)
                                      : report_speaker(arena, report.node->names.host,
                                                       &report.placement->rank));
    add_text(&message, path ? file_absolute_path(arena, path) : NULL);
    for (int i = 0; i < used.count + report.gpus.count; i++) {
        const struct gpu *gpu = i < used.count ? used.gpus[i] : report.gpus.gpus[i - used.count];
        add_text(&message, gpu->uuid);
        add_text(&message, gpu_label(arena, gpu));
        add_text(&message, i < used.count ? "used" : NULL);
    }
    return message;
}

/* Holding the name is what makes one rank the starter. Its message is waiting when the sampler
 * starts. */
static bool deliver(struct arena *arena, const char *command, const char *name, struct text message)
{
    int connection = node_socket_new(SOCK_SEQPACKET),
        listener = node_socket_bind(name, SOCK_SEQPACKET);
    if (listener >= 0)
        listen(listener = helper_move_descriptor(listener), SOMAXCONN);
    bool is_sent =
        connect_to(connection, name) &&
        send(connection, message.data, message.length, MSG_NOSIGNAL) >= 0 &&
        (listener < 0 ||
         helper_start(arena, command,
                      (const char *[]){"usage", arena_printf(arena, "%d", listener), name, NULL},
                      environ, &(struct number_set){&listener, 1}));
    close(connection);
    close(listener);
    return is_sent;
}

void sampling_ask(struct arena *arena, const struct decision *decision, const struct report *report,
                  struct gpu_group used, enum sampling_verb verb, struct diagnostics *diagnostics)
{
    const char *command = helper_find(arena, decision->library_directory),
               *name = sampling_name(arena, &report->placement->rank);
    struct text message = message_for(arena, decision, *report, used, verb);
    bool is_sent = false;
    for (long long deadline = clock_ms() + CONNECT_MS;
         command && !(is_sent = deliver(arena, command, name, message)) &&
         clock_pause(PAUSE_MS, deadline);)
        continue;
    if (!is_sent)
        sampling_warn(command ? "cannot be started" : "is not installed with this library",
                      diagnostics);
}

bool sampling_end(const char *name)
{
    static char line[SAMPLING_LONGEST_MESSAGE];
    int saved_errno = errno, connection = node_socket_new(SOCK_SEQPACKET);
    struct sampling_header header = {.verb = SAMPLING_END};
    bool has_answer = connect_to(connection, name) &&
                      send(connection, &header, sizeof header, MSG_NOSIGNAL) >= 0 &&
                      clock_await(connection, clock_ms() + ANSWER_MS) &&
                      recv(connection, line, sizeof line - 1, 0) > 0;
    if (has_answer)
        file_write(STDERR_FILENO, line);
    close(connection);
    errno = saved_errno;
    return has_answer;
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
