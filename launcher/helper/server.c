#include "server.h"

#include "core/sampling.h"
#include "util/clock.h"
#include "util/node_socket.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* The first caller sends its message only once it has started the helper. */
enum { MESSAGE_MS = 1000 };

bool caller_has_ended(const struct caller *caller)
{
    return caller->watch < 0
               ? !procfs_is_running(caller->id)
               : poll(&(struct pollfd){.fd = caller->watch, .events = POLLIN}, 1, 0) > 0;
}

static struct caller *caller_with(struct server *server, int pid)
{
    for (int i = 0; i < server->count; i++)
        if (server->callers[i]->id.pid == pid)
            return server->callers[i];
    struct arena arena = {0};
    struct caller *caller = arena_alloc(&arena, 1, sizeof *caller);
    *caller = (struct caller){arena, procfs_identify(pid), procfs_watch(pid), .data = NULL};
    /* An arena would keep every copy that the array outgrows, each time that callers come again. */
    server->callers = realloc(server->callers, (server->count + 1) * sizeof(struct caller *));
    if (!server->callers)
        arena_run_out();
    server->callers[server->count++] = caller;
    return caller;
}

static void take_message(struct server *server, int connection)
{
    static _Alignas(max_align_t) char message[SAMPLING_LONGEST_MESSAGE];
    static struct arena arena;
    server->descriptors = (struct number_set){0};
    int pid = node_socket_is_own(connection) ? node_socket_peer(connection).pid : 0;
    ssize_t length = pid && clock_await(connection, clock_ms() + MESSAGE_MS)
                         ? node_socket_receive(&arena, connection, message, sizeof message - 1,
                                               &server->descriptors)
                         : 0;
    if (length <= 0 || length >= (ssize_t)sizeof message)
        return;
    message[length] = '\0';
    server->take(caller_with(server, pid), message, length, connection);
}

static void forget_the_ended(struct server *server)
{
    for (int i = server->count - 1; i >= 0; i--) {
        struct caller *caller = server->callers[i];
        if (!caller->had_ended)
            continue;
        if (server->on_end)
            server->on_end(caller);
        struct arena arena = caller->arena;
        close(caller->watch);
        server->callers[i] = server->callers[--server->count];
        arena_free(&arena);
    }
}

static void mark_the_ended(const struct server *server)
{
    struct arena scratch = {0};
    struct pollfd *events = arena_alloc(&scratch, server->count, sizeof *events);
    for (int i = 0; i < server->count; i++)
        events[i] = (struct pollfd){.fd = server->callers[i]->watch, .events = POLLIN};
    poll(events, server->count, 0);
    for (int i = 0; i < server->count; i++)
        server->callers[i]->had_ended =
            events[i].fd < 0 ? caller_has_ended(server->callers[i]) : events[i].revents;
    arena_free(&scratch);
}

bool server_serve(struct server *server)
{
    mark_the_ended(server);
    for (int connection; (connection = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
         close(connection))
        take_message(server, connection);
    forget_the_ended(server);
    return server->count;
}

void server_wait(const struct server *server, long long deadline)
{
    struct arena scratch = {0};
    struct pollfd *events = arena_alloc(&scratch, server->count + 2, sizeof *events);
    long long left = deadline - clock_ms();
    int patience_ms = !deadline ? -1 : left > 0 ? (int)left : 0;
    events[0] = (struct pollfd){.fd = server->listener, .events = POLLIN};
    events[1] = (struct pollfd){.fd = server->wake, .events = POLLIN};
    for (int i = 0; i < server->count; i++) {
        events[i + 2] = (struct pollfd){.fd = server->callers[i]->watch, .events = POLLIN};
        if (server->callers[i]->watch < 0 && (unsigned)patience_ms > PROCFS_POLL_MS)
            patience_ms = PROCFS_POLL_MS;
    }
    poll(events, server->count + 2, patience_ms);
    arena_free(&scratch);
}
