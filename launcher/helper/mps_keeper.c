#include "mps_keeper.h"

#include "mps/request.h"
#include "mps_control.h"
#include "mps_directory.h"
#include "util/clock.h"
#include "util/environment.h"
#include "util/node_socket.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include <unistd.h>

enum { TICKET_MS = 1000 };

struct client {
    struct process_id id;
    int watch;
    struct mps_ticket ticket; /* all zero for one that was turned away */
};

struct keeper {
    struct arena arena;
    int listener;
    struct mps_daemon daemon;
    struct diagnostics failure;
    struct client *clients;
    int client_count;
};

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
static _Noreturn void guard(struct keeper *keeper, int lifeline)
{
    close(keeper->listener);
    clear_abandoned(&keeper->arena, keeper->daemon.control);
    for (struct process_id id; read(lifeline, &id, sizeof id) == sizeof id;)
        keeper->daemon.id = id;
    if (access(keeper->daemon.directory, F_OK) == 0) {
        mps_control_quit(&keeper->arena, &keeper->daemon);
        mps_control_clear(&keeper->arena, &keeper->daemon);
    }
    _exit(0);
}

static void start(struct keeper *keeper)
{
    int lifeline[2] = {-1, -1};
    keeper->daemon.directory = mps_directory_make(&keeper->arena, &keeper->failure);
    if (!keeper->daemon.directory)
        return;
    if (pipe2(lifeline, O_CLOEXEC) == 0 && fork() == 0) {
        close(lifeline[1]);
        guard(keeper, lifeline[0]);
    }
    mps_control_start(&keeper->arena, &keeper->daemon, lifeline[1], &keeper->failure);
}

static bool has_room(const struct keeper *keeper, struct mps_ticket ticket)
{
    int others = 0;
    for (int i = 0; i < keeper->client_count; i++) {
        struct mps_ticket held = keeper->clients[i].ticket;
        bool counts = held.gpu == ticket.gpu && held.rank != ticket.rank;
        for (int j = 0; counts && j < i; j++)
            counts = keeper->clients[j].ticket.rank != held.rank ||
                     keeper->clients[j].ticket.gpu != held.gpu;
        others += counts;
    }
    return others < ticket.room;
}

static struct mps_answer answer_for(struct keeper *keeper, struct mps_ticket ticket)
{
    struct mps_answer answer = {0};
    struct arena scratch = {0};
    struct diagnostics refusal = {0};
    diagnostics_merge(&refusal, &keeper->failure);
    if (!procfs_is_running(keeper->daemon.id))
        diagnostics_fail(&refusal, "mps-failed", "the daemon has ended", "find out what killed it");
    if (!has_room(keeper, ticket))
        mps_fail_as_full(&scratch, (int)ticket.room, &refusal);
    if (diagnostics_failed(&refusal)) {
        snprintf(answer.cause, sizeof answer.cause, "%s", refusal.error.cause);
        snprintf(answer.cure, sizeof answer.cure, "%s", refusal.error.cure.advice);
    } else {
        snprintf(answer.directory, sizeof answer.directory, "%s",
                 mps_control_pipe_directory(&scratch, &keeper->daemon));
    }
    diagnostics_free(&refusal);
    arena_free(&scratch);
    return answer;
}

/* Those that are turned away are watched too, so that later ranks get the same answer at once. */
static void admit(struct keeper *keeper, int connection)
{
    struct ucred caller = {0};
    struct mps_ticket ticket = {0};
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &caller, &(socklen_t){sizeof caller}) !=
            0 ||
        caller.uid != geteuid() || !clock_await(connection, clock_ms() + TICKET_MS) ||
        recv(connection, &ticket, sizeof ticket, 0) != sizeof ticket)
        return;
    struct mps_answer answer = answer_for(keeper, ticket);
    struct client client = {procfs_identify(caller.pid), procfs_watch(caller.pid),
                            *answer.directory ? ticket : (struct mps_ticket){0}};
    ARENA_PUSH(&keeper->arena, keeper->clients, keeper->client_count, client);
    send(connection, &answer, sizeof answer, MSG_NOSIGNAL);
}

static void forget_the_ended(struct keeper *keeper)
{
    for (int i = keeper->client_count - 1; i >= 0; i--) {
        struct client *client = &keeper->clients[i];
        bool has_ended =
            client->watch < 0
                ? !procfs_is_running(client->id)
                : poll(&(struct pollfd){.fd = client->watch, .events = POLLIN}, 1, 0) > 0;
        if (has_ended) {
            close(client->watch);
            *client = keeper->clients[--keeper->client_count];
        }
    }
}

static void await_change(const struct keeper *keeper)
{
    struct arena scratch = {0};
    struct pollfd *events = arena_alloc(&scratch, keeper->client_count + 1, sizeof *events);
    int patience_ms = -1;
    for (int i = 0; i <= keeper->client_count; i++) {
        events[i] = (struct pollfd){.fd = i ? keeper->clients[i - 1].watch : keeper->listener,
                                    .events = POLLIN};
        patience_ms = events[i].fd < 0 ? PROCFS_POLL_MS : patience_ms;
    }
    poll(events, keeper->client_count + 1, patience_ms);
    arena_free(&scratch);
}

/* A GPU in exclusive mode takes one daemon, so one that is leaving shows it, and the next waits. */
static struct string_list leaving_signs(struct arena *arena)
{
    struct string_list signs = string_list_split(arena, getenv(VISIBLE_VARIABLE), ",");
    for (int i = 0; i < signs.count; i++)
        signs.items[i] = arena_printf(arena, "mps-leaving/%s", signs.items[i]);
    return signs;
}

int mps_keeper_run(int listener, bool is_exclusive, const char *control)
{
    static struct keeper keeper;
    keeper = (struct keeper){.listener = listener, .daemon.control = control};
    fcntl(listener, F_SETFD, FD_CLOEXEC);
    struct string_list signs =
        is_exclusive ? leaving_signs(&keeper.arena) : (struct string_list){0};
    long long deadline = clock_ms() + MPS_HAND_OVER_MS;
    for (int i = 0; i < signs.count; i++)
        while (node_socket_is_held(signs.items[i]) && clock_pause(1, deadline))
            continue;
    start(&keeper);
    for (;; await_change(&keeper)) {
        forget_the_ended(&keeper);
        for (int connection; (connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
             close(connection))
            admit(&keeper, connection);
        if (!keeper.client_count)
            break;
    }
    if (!keeper.daemon.directory)
        return 1;
    for (int i = 0; i < signs.count; i++)
        node_socket_bind(signs.items[i], SOCK_DGRAM);
    /* Ranks that come now wait for the name to be free, and then start the next keeper. */
    mps_control_quit(&keeper.arena, &keeper.daemon);
    close(listener);
    mps_control_clear(&keeper.arena, &keeper.daemon);
    return diagnostics_failed(&keeper.failure);
}
