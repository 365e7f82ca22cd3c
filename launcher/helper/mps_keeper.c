#include "mps_keeper.h"

#include "mps/request.h"
#include "mps_control.h"
#include "mps_directory.h"
#include "server.h"
#include "util/clock.h"
#include "util/environment.h"
#include "util/node_socket.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* A caller's data is its ticket, unless it was turned away. */
static struct {
    struct arena arena;
    struct server server;
    struct mps_daemon daemon;
    struct diagnostics failure;
} keeper;

static void clear_abandoned(struct arena *arena, const char *control)
{
    struct string_list directories = mps_directory_abandoned(arena);
    for (int i = 0; i < directories.count; i++) {
        struct mps_daemon daemon = {.control = control, .directory = directories.items[i]};
        mps_control_quit(arena, &daemon);
        mps_control_clear(arena, &daemon);
    }
}

/* `lifeline` brings the daemon's id, and ends with the keeper. */
static _Noreturn void guard(int lifeline)
{
    close(keeper.server.listener);
    clear_abandoned(&keeper.arena, keeper.daemon.control);
    for (struct process_id id; read(lifeline, &id, sizeof id) == sizeof id;)
        keeper.daemon.id = id;
    if (access(keeper.daemon.directory, F_OK) == 0) {
        mps_control_quit(&keeper.arena, &keeper.daemon);
        mps_control_clear(&keeper.arena, &keeper.daemon);
    }
    _exit(0);
}

static void start(void)
{
    int lifeline[2] = {-1, -1};
    keeper.daemon.directory = mps_directory_make(&keeper.arena, &keeper.failure);
    if (!keeper.daemon.directory)
        return;
    if (pipe2(lifeline, O_CLOEXEC) == 0 && fork() == 0) {
        close(lifeline[1]);
        guard(lifeline[0]);
    }
    mps_control_start(&keeper.arena, &keeper.daemon, lifeline[1], &keeper.failure);
}

static bool has_room(struct mps_ticket ticket)
{
    int others = 0;
    for (int i = 0; i < keeper.server.count; i++) {
        const struct mps_ticket *held = keeper.server.callers[i]->data;
        bool counts = held && held->gpu == ticket.gpu && held->rank != ticket.rank &&
                      !caller_has_ended(keeper.server.callers[i]);
        for (int j = 0; counts && j < i; j++) {
            const struct mps_ticket *earlier = keeper.server.callers[j]->data;
            counts = !earlier || earlier->rank != held->rank || earlier->gpu != held->gpu ||
                     caller_has_ended(keeper.server.callers[j]);
        }
        others += counts;
    }
    return others < ticket.room;
}

static struct mps_answer answer_for(struct mps_ticket ticket)
{
    struct mps_answer answer = {0};
    struct arena scratch = {0};
    struct diagnostics refusal = {0};
    diagnostics_merge(&refusal, &keeper.failure);
    if (!has_room(ticket))
        mps_fail_as_full(&scratch, (int)ticket.room, &refusal);
    if (diagnostics_failed(&refusal)) {
        snprintf(answer.cause, sizeof answer.cause, "%s", refusal.error.cause);
        snprintf(answer.cure, sizeof answer.cure, "%s", refusal.error.cure.advice);
    } else {
        snprintf(answer.directory, sizeof answer.directory, "%s",
                 mps_control_pipe_directory(&scratch, &keeper.daemon));
    }
    diagnostics_free(&refusal);
    arena_free(&scratch);
    return answer;
}

/* Those that are turned away are watched too, so that later ranks get the same answer at once. */
static void admit(struct caller *caller, const char *message, size_t length, int connection)
{
    struct mps_ticket *ticket = arena_alloc(&caller->arena, 1, sizeof *ticket);
    if (length != sizeof *ticket)
        return;
    /* With no answer the caller starts the next keeper, while this one sees its own callers out. */
    if (!diagnostics_failed(&keeper.failure) &&
        !mps_daemon_answers(mps_control_pipe_directory(&caller->arena, &keeper.daemon))) {
        close(keeper.server.listener);
        keeper.server.listener = -1;
        return;
    }
    struct mps_answer answer = answer_for(*(struct mps_ticket *)memcpy(ticket, message, length));
    caller->data = *answer.directory ? ticket : caller->data;
    send(connection, &answer, sizeof answer, MSG_NOSIGNAL);
}

/* A GPU in exclusive mode takes one daemon, so one that is leaving shows it, and the next waits. */
static struct string_list leaving_markers(struct arena *arena)
{
    struct string_list markers = string_list_split(arena, getenv(VISIBLE_VARIABLE), ",");
    for (int i = 0; i < markers.count; i++)
        markers.items[i] = arena_printf(arena, SOCKET_MPS_LEAVING, markers.items[i]);
    return markers;
}

int mps_keeper_run(int listener, bool is_exclusive, const char *control)
{
    keeper.server = (struct server){listener, -1, .take = admit};
    keeper.daemon.control = control;
    fcntl(listener, F_SETFD, FD_CLOEXEC);
    struct string_list markers =
        is_exclusive ? leaving_markers(&keeper.arena) : (struct string_list){0};
    long long deadline = clock_ms() + MPS_HAND_OVER_MS;
    for (int i = 0; i < markers.count; i++)
        while (node_socket_is_held(markers.items[i]) && clock_pause(1, deadline))
            continue;
    start();
    while (server_serve(&keeper.server))
        server_wait(&keeper.server, 0);
    if (!keeper.daemon.directory)
        return 1;
    for (int i = 0; i < markers.count; i++)
        node_socket_bind(markers.items[i], SOCK_DGRAM);
    /* Ranks that come now wait for the name to be free, and then start the next keeper. */
    mps_control_quit(&keeper.arena, &keeper.daemon);
    close(keeper.server.listener);
    mps_control_clear(&keeper.arena, &keeper.daemon);
    return diagnostics_failed(&keeper.failure);
}
