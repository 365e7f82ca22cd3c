#include "queue.h"

#include "util/clock.h"
#include "util/node_socket.h"
#include "util/procfs.h"
#include "util/text.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { GPU_BITS = 64, ARRIVAL_LENGTH = 24 };

static int listener = -1;

static void stop_listening(void)
{
    if (listener >= 0)
        close(listener);
    listener = -1;
}

static void leave_in_children(void)
{
    pthread_atfork(NULL, NULL, stop_listening);
}

static unsigned long long bit_of(const struct gpu_list *node, const struct gpu *gpu)
{
    for (int i = 0; i < node->count; i++)
        if (text_same(gpu_identity(&node->items[i]), gpu_identity(gpu)))
            return 1ULL << i % GPU_BITS;
    return 1ULL << text_hash(gpu_identity(gpu)) % GPU_BITS;
}

struct queue_ticket queue_join(struct arena *arena, const struct gpu_list *node,
                               struct gpu_group pool)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, leave_in_children);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    unsigned long long node_hash = 0;
    for (int i = 0; i < node->count; i++)
        node_hash += text_hash(gpu_identity(&node->items[i]));
    struct queue_ticket ticket = {
        .prefix = arena_printf(arena, SOCKET_QUEUE, node_hash),
        .arrival =
            arena_printf(arena, "%016llx%08x", now.tv_sec * 1000000000ULL + now.tv_nsec, getpid()),
        .ahead = -1};
    for (int i = 0; i < pool.count; i++)
        ticket.gpus |= bit_of(node, pool.gpus[i]);
    listener = node_socket_bind(
        arena_printf(arena, "%s%s%llx", ticket.prefix, ticket.arrival, ticket.gpus), SOCK_STREAM);
    if (listener >= 0)
        listen(listener, SOMAXCONN);
    return ticket;
}

static bool leads_to_stopped_process(int connection)
{
    struct arena arena = {0};
    struct ucred peer = {0};
    struct process_status status;
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    bool is_stopped = procfs_status(&arena, peer.pid, &status) && status.is_stopped;
    arena_free(&arena);
    return is_stopped;
}

static int latest_first(const void *a, const void *b)
{
    return strcmp(*(const char *const *)b, *(const char *const *)a);
}

static int connect_to_one_ahead(const struct queue_ticket *ticket)
{
    struct arena arena = {0};
    struct string_list waiters = node_socket_list(&arena, ticket->prefix);
    int connection = -1;
    if (waiters.count)
        qsort(waiters.items, waiters.count, sizeof *waiters.items, latest_first);
    for (int i = 0; connection < 0 && i < waiters.count; i++) {
        const char *name = waiters.items[i];
        if (strlen(name) <= ARRIVAL_LENGTH || strcmp(name, ticket->arrival) > 0 ||
            !(strtoull(name + ARRIVAL_LENGTH, NULL, 16) & ticket->gpus))
            continue;
        connection = node_socket_new(SOCK_STREAM);
        if (!node_socket_connect(connection, arena_printf(&arena, "%s%s", ticket->prefix, name)) ||
            leads_to_stopped_process(connection)) {
            close(connection);
            connection = -1;
        }
    }
    arena_free(&arena);
    return connection;
}

bool queue_is_first(struct queue_ticket *ticket, int patience_ms)
{
    if (ticket->ahead < 0)
        ticket->ahead = connect_to_one_ahead(ticket);
    if (ticket->ahead < 0)
        return true;
    if (clock_await(ticket->ahead, clock_ms() + patience_ms) ||
        leads_to_stopped_process(ticket->ahead)) {
        close(ticket->ahead);
        ticket->ahead = -1;
    }
    return false;
}

void queue_leave(struct queue_ticket *ticket)
{
    if (ticket->ahead >= 0)
        close(ticket->ahead);
    stop_listening();
}
