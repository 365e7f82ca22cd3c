#include "queue_request.h"

#include "gpu/vendor.h"
#include "paths.h"
#include "placement/claim_store.h"
#include "rank/job.h"
#include "util/clock.h"
#include "util/helper.h"
#include "util/node_socket.h"
#include "util/text.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MOST_SILENT_HELPERS = 20, /* in a row */
    LONGEST_PAUSE_MS = 512,
    NO_LIFELINE_MS = 1000 /* a helper that is short of descriptors gives none */
};

/* Releases speak differently, and a helper sees only the GPUs of the process that started it. */
static const char *name_of(struct arena *arena, const struct node *node, int helper_namespace)
{
    unsigned long long view = text_hash(VERSION);
    for (int i = 0; i < node->set.node.count; i++)
        view += text_hash(gpu_identity(&node->set.node.items[i]));
    return arena_printf(arena, SOCKET_QUEUE "%x/%llx/%llx", helper_namespace,
                        job_ensemble_key(arena), view);
}

struct queue_call queue_call_new(struct arena *arena, const struct node *node,
                                 struct policy_choice choice, const char *command,
                                 int helper_namespace)
{
    const struct settings *settings = &node->config.settings;
    int count = 0;
    for (int i = 0; i < choice.count; i++)
        count += node->groups.items[choice.candidates[i].group].count;
    struct queue_request *request =
        arena_alloc(arena, 1, sizeof *request + count * sizeof *request->choices);
    *request = (struct queue_request){
        .limits = {.cap = settings_cap(settings),
                   .mib = settings_gpu_mib(settings),
                   .cap_is_auto = settings->of[KEY_MAX_PER_GPU].word == LIMIT_AUTO,
                   .mib_is_auto = settings->of[KEY_GPU_MEMORY].word == LIMIT_AUTO,
                   .has_mps = placement_has_mps(node)},
        .asked_ms = clock_ms(),
        .preferred_group = UNKNOWN};
    for (const struct candidate *next = choice.candidates; next < choice.candidates + choice.count;
         next++) {
        struct gpu_group group = node->groups.items[next->group];
        for (int i = 0; i < group.count && request->count + group.count - i <= QUEUE_MOST_GPUS;
             i++) {
            const struct gpu *gpu = group.gpus[i];
            struct queue_choice *added = &request->choices[request->count++];
            *added = (struct queue_choice){.group = next->group,
                                           .distance = next->distance,
                                           .memory_mib = (int)(gpu->memory >> 20),
                                           .is_exclusive = gpu->compute_mode == COMPUTE_EXCLUSIVE,
                                           .has_process = gpu->busy};
            snprintf(added->identity, sizeof added->identity, "%s", gpu_identity(gpu));
        }
    }
    return (struct queue_call){command, name_of(arena, node, helper_namespace), request,
                               .lifeline = -1};
}

static void drop_lifeline(struct queue_call *call)
{
    if (call->lifeline >= 0)
        close(call->lifeline);
    call->lifeline = -1;
}

/* The helper binds its own name, unlike those of helper_call. A run that was stopped while it held
 * the name would keep all others waiting. */
static int connect_or_start(struct arena *arena, const struct queue_call *call)
{
    int connection = node_socket_call(call->name), ends[2];
    if (connection >= 0 || errno != ECONNREFUSED)
        return connection;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    int theirs = helper_move_descriptor(ends[1]);
    const char *arguments[] = {"queue", arena_printf(arena, "%d", theirs), call->name, NULL};
    bool has_started =
        helper_start(arena, call->command, arguments, environ, &(struct number_set){&theirs, 1});
    close(theirs);
    if (has_started)
        return ends[0];
    close(ends[0]);
    errno = ENOEXEC;
    return -1;
}

/* It needs no deadline: a helper that is stopped or hangs is killed by a timer of its own. */
static bool exchange(struct arena *arena, struct queue_call *call, int connection)
{
    struct queue_request *request = call->request;
    struct number_set descriptors = {0};
    node_socket_send(connection, request,
                     sizeof *request + request->count * sizeof *request->choices, descriptors);
    while (poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, -1) <= 0)
        continue;
    if (node_socket_receive(arena, connection, &call->answer, sizeof call->answer, &descriptors) !=
        sizeof call->answer)
        return false;
    request->ticket = call->answer.ticket;
    for (int i = 0; i < descriptors.count; i++) {
        int descriptor = helper_move_descriptor(descriptors.items[i]);
        if (i || !call->answer.has_lifeline) {
            claim_store_adopt(descriptor);
        } else {
            drop_lifeline(call);
            call->lifeline = descriptor;
        }
    }
    return true;
}

bool queue_call_ask(struct queue_call *call, struct diagnostics *diagnostics)
{
    struct arena arena = {0};
    int error = 0;
    for (int pause_ms = 1, silent = 0; !error; pause_ms *= pause_ms < LONGEST_PAUSE_MS ? 2 : 1) {
        int connection = connect_or_start(&arena, call);
        bool has_answer = connection >= 0 && exchange(&arena, call, connection);
        if (connection >= 0)
            error = has_answer || ++silent < MOST_SILENT_HELPERS ? 0 : ECONNRESET;
        else if (errno != EAGAIN)
            error = errno;
        close(connection);
        if (has_answer)
            break;
        arena_free(&arena);
        poll(NULL, 0, pause_ms);
    }
    if (error)
        diagnostics_fail(
            diagnostics, "queue-failed",
            arena_printf(&arena, "cannot wait for a place, because 'gpuaffinity helper queue' %s",
                         error == EPERM        ? "has its name taken by another user"
                         : error == ECONNRESET ? "does not answer"
                                               : "cannot be started or reached"),
            "check ulimit -n and ulimit -u, and the installation with 'gpuaffinity doctor'");
    arena_free(&arena);
    return !error;
}

void queue_call_sleep(struct queue_call *call, long long deadline)
{
    struct pollfd event = {.fd = call->lifeline, .events = POLLIN};
    if (call->lifeline < 0)
        deadline = clock_ms() + NO_LIFELINE_MS;
    if (deadline && !clock_await(call->lifeline, deadline))
        return;
    while (poll(&event, 1, -1) <= 0)
        continue;
    if (read(call->lifeline, &(char){0}, 1) <= 0)
        drop_lifeline(call);
}

const char *queue_call_reason(struct arena *arena, const struct queue_call *call,
                              const struct settings *settings)
{
    enum key cause = call->answer.cause;
    return cause == KEY_COUNT ? call->answer.reason
                              : arena_printf(arena, "%s (%s)", call->answer.reason,
                                             settings_where(arena, settings->of[cause].origin));
}
