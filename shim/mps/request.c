#include "request.h"

#include "gpu/vendor.h"
#include "util/clock.h"
#include "util/environment.h"
#include "util/helper.h"
#include "util/node_socket.h"
#include "util/text.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PATIENCE_MS = MPS_HAND_OVER_MS + MPS_LISTEN_MS + MPS_SERVE_MS + 2000,
    PAUSE_MS = 2,
    MOST_KEEPERS = 3 /* that go away without an answer */
};

const char *mps_visible_list(struct arena *arena, struct gpu_group gpus)
{
    struct text list = text_new(arena);
    for (int i = 0; i < gpus.count; i++) {
        if (!gpus.gpus[i]->uuid)
            return NULL;
        text_join(&list, ",", gpus.gpus[i]->uuid);
    }
    return list.data;
}

static int by_uuid(const void *a, const void *b)
{
    return strcmp((*(const struct gpu *const *)a)->uuid, (*(const struct gpu *const *)b)->uuid);
}

/* Under select each rank may see the same GPUs in another order. */
static unsigned long long hash_of_gpus(struct arena *arena, struct gpu_group gpus)
{
    struct gpu_group sorted = {arena_alloc(arena, gpus.count, sizeof *gpus.gpus), gpus.count};
    qsort(memcpy(sorted.gpus, gpus.gpus, gpus.count * sizeof *gpus.gpus), gpus.count,
          sizeof *gpus.gpus, by_uuid);
    return text_hash(mps_visible_list(arena, sorted));
}

static int call_keeper(struct arena *arena, const struct mps_request *request, const char *control)
{
    struct env_changes changes = {.arena = arena};
    env_changes_set(&changes, VISIBLE_VARIABLE, mps_visible_list(arena, request->gpus));
    /* The user's environment may ask for the newer control interface, which has other commands. */
    env_changes_set(&changes, "CUDA_MPS_PROTOCOL_VERSION", "2");
    env_changes_set(&changes, MPS_SHARE_VARIABLE, NULL); /* in a daemon it would cap every client */
    bool is_exclusive = false;
    for (int i = 0; i < request->gpus.count; i++)
        is_exclusive |= request->gpus.gpus[i]->compute_mode == COMPUTE_EXCLUSIVE;
    return helper_call(arena, request->command,
                       arena_printf(arena, SOCKET_MPS_KEEPER, request->pid_namespace,
                                    request->launch, hash_of_gpus(arena, request->gpus)),
                       "mps", (const char *[]){is_exclusive ? "1" : "0", control, NULL},
                       env_changes_preview(&changes));
}

static void fail_to_call(struct arena *arena, const char *command, struct diagnostics *diagnostics)
{
    if (errno == EPERM)
        diagnostics_fail(diagnostics, "mps-failed",
                         "another user's process holds the name of this job's MPS keeper",
                         "tell the node's administrators");
    else if (errno == ENOEXEC)
        diagnostics_fail(diagnostics, "mps-failed",
                         arena_printf(arena, "cannot start %s", text_quote(arena, command)),
                         "check its permissions and ulimit -u");
    else if (errno != ECONNREFUSED && errno != EAGAIN)
        diagnostics_fail(diagnostics, "mps-failed",
                         arena_printf(arena, "cannot make a socket: %s", strerror(errno)),
                         "raise ulimit -n");
}

const char *mps_request(struct arena *arena, const struct mps_request *request,
                        struct diagnostics *diagnostics)
{
    if (!request->command)
        diagnostics_fail(diagnostics, "mps-failed",
                         "the gpuaffinity command is not installed with this library",
                         "install both with 'make install'");
    if (!mps_visible_list(arena, request->gpus))
        diagnostics_fail(diagnostics, "mps-failed", "without NVML the GPUs' UUIDs are unknown",
                         "install libnvidia-ml.so.1");
    const char *control = mps_find_control(arena, diagnostics);
    if (diagnostics_failed(diagnostics))
        return NULL;

    struct mps_answer *answer = arena_alloc(arena, 1, sizeof *answer);
    long long deadline = clock_ms() + PATIENCE_MS;
    bool has_answer = false;
    int keepers = 0;
    do {
        int connection = call_keeper(arena, request, control);
        if (connection < 0) {
            fail_to_call(arena, request->command, diagnostics);
            continue;
        }
        keepers++;
        send(connection, &request->ticket, sizeof request->ticket, MSG_NOSIGNAL);
        has_answer = clock_await(connection, deadline) &&
                     recv(connection, answer, sizeof *answer, 0) == sizeof *answer;
        close(connection);
    } while (!has_answer && !diagnostics_failed(diagnostics) && keepers <= MOST_KEEPERS &&
             clock_pause(PAUSE_MS, deadline));

    if (!has_answer)
        diagnostics_fail(diagnostics, "mps-failed",
                         "the process that keeps the MPS daemon does not answer",
                         "install gpuaffinity again");
    else if (!*answer->directory)
        diagnostics_fail(diagnostics, "mps-failed", answer->cause, answer->cure);
    return diagnostics_failed(diagnostics) ? NULL : answer->directory;
}

void mps_fail_as_full(struct arena *arena, int room, struct diagnostics *diagnostics)
{
    diagnostics_fail(diagnostics, "mps-failed",
                     arena_printf(arena, "a daemon takes at most %d ranks on a GPU", room),
                     "run fewer ranks per GPU");
}
