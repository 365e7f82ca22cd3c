#include "queue.h"

#include "util/clock.h"
#include "util/node_socket.h"
#include "util/text.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define REQUEST "%llx-%d-%d-%d"

enum {
    GPU_BITS = 64,
    ARRIVAL_LENGTH = 24,
    PERIOD_MS = 7000 /* a waiter counts in the period in which it woke, and in the next */
};

static struct {
    int listener, awake, reservation;
} held = {-1, -1, -1};

static void replace(int *descriptor, int next)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = next;
}

static void let_go(void)
{
    replace(&held.listener, -1);
    replace(&held.awake, -1);
    replace(&held.reservation, -1);
}

static void let_go_in_children(void)
{
    pthread_atfork(NULL, NULL, let_go);
}

gpu_bits queue_bit(const struct gpu_list *node, const struct gpu *gpu)
{
    for (int i = 0; i < node->count; i++)
        if (text_same(gpu_identity(&node->items[i]), gpu_identity(gpu)))
            return 1ULL << i % GPU_BITS;
    return 1ULL << text_hash(gpu_identity(gpu)) % GPU_BITS;
}

void queue_stay_awake(struct queue_ticket *ticket)
{
    char name[64];
    long long period = clock_ms() / PERIOD_MS;
    if (period == ticket->period)
        return;
    snprintf(name, sizeof name, SOCKET_AWAKE, ticket->name, ticket->period = period);
    replace(&held.awake, node_socket_bind(name, SOCK_DGRAM));
}

/* The earlier period comes first, since a waiter shows the next before it gives that up. */
static bool is_awake(const char *waiter)
{
    char name[64];
    for (long long period = clock_ms() / PERIOD_MS - 1; period <= clock_ms() / PERIOD_MS;
         period++) {
        snprintf(name, sizeof name, SOCKET_AWAKE, waiter, period);
        if (node_socket_is_held(name))
            return true;
    }
    return false;
}

struct queue_ticket queue_join(struct arena *arena, const struct gpu_list *node,
                               struct queue_request asked)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, let_go_in_children);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    struct queue_ticket ticket = {
        .name = arena_printf(arena, "%016llx%08x" REQUEST, now.tv_sec * 1000000000ULL + now.tv_nsec,
                             getpid(), asked.gpus, asked.width, asked.limits.cap, asked.limits.mib),
        .ahead = -1,
        .period = -1};
    for (int i = 0; i < node->count; i++)
        ticket.node += text_hash(gpu_identity(&node->items[i]));
    queue_stay_awake(&ticket);
    held.listener = node_socket_bind(
        arena_printf(arena, SOCKET_QUEUE "%s", ticket.node, ticket.name), SOCK_STREAM);
    listen(held.listener, SOMAXCONN);
    return ticket;
}

static int latest_first(const void *a, const void *b)
{
    return strcmp(*(const char *const *)b, *(const char *const *)a);
}

static bool is_earlier(const struct queue_ticket *ticket, const char *waiter)
{
    return strlen(waiter) > ARRIVAL_LENGTH && strncmp(waiter, ticket->name, ARRIVAL_LENGTH) < 0;
}

static int connect_to_one_ahead(struct queue_ticket *ticket)
{
    struct arena arena = {0};
    const char *prefix = arena_printf(&arena, SOCKET_QUEUE, ticket->node);
    struct string_list names = node_socket_list(&arena),
                       waiters = node_socket_filter(&arena, &names, prefix);
    int connection = -1;
    if (waiters.count)
        qsort(waiters.items, waiters.count, sizeof *waiters.items, latest_first);
    for (int i = 0; connection < 0 && i < waiters.count; i++) {
        const char *waiter = waiters.items[i];
        if (!is_earlier(ticket, waiter) ||
            !text_same(waiter + ARRIVAL_LENGTH, ticket->name + ARRIVAL_LENGTH) || !is_awake(waiter))
            continue;
        connection = node_socket_new(SOCK_STREAM);
        if (node_socket_connect(connection, arena_printf(&arena, "%s%s", prefix, waiter)))
            snprintf(ticket->ahead_name, sizeof ticket->ahead_name, "%s", waiter);
        else
            replace(&connection, -1);
    }
    arena_free(&arena);
    return connection;
}

bool queue_is_first(struct queue_ticket *ticket, int patience_ms)
{
    queue_stay_awake(ticket);
    if (ticket->ahead < 0)
        ticket->ahead = connect_to_one_ahead(ticket);
    if (ticket->ahead < 0)
        return true;
    long long deadline = clock_ms() + patience_ms, next_period = (ticket->period + 1) * PERIOD_MS;
    if (clock_await(ticket->ahead, deadline < next_period ? deadline : next_period) ||
        (clock_ms() >= next_period && !is_awake(ticket->ahead_name)))
        replace(&ticket->ahead, -1);
    return false;
}

bool queue_must_yield(struct arena *arena, const struct queue_ticket *ticket,
                      const struct string_list *names, gpu_bits gpu, const struct gpu_load *load)
{
    struct string_list reservations = node_socket_filter(
                           arena, names, arena_printf(arena, SOCKET_RESERVATION, ticket->node)),
                       waiters = node_socket_filter(
                           arena, names, arena_printf(arena, SOCKET_QUEUE, ticket->node));
    for (const char **reservation = reservations.items;
         reservation < reservations.items + reservations.count; reservation++)
        if (is_earlier(ticket, *reservation) &&
            strtoull(*reservation + ARRIVAL_LENGTH, NULL, 16) & gpu && is_awake(*reservation))
            return true;
    /* Those that need memory or several GPUs speak by a reservation. */
    for (const char **waiter = waiters.items; waiter < waiters.items + waiters.count; waiter++) {
        struct queue_request asked = {0};
        if (is_earlier(ticket, *waiter) &&
            /* NOLINTNEXTLINE(cert-err34-c): a number that is out of range only upsets the order */
            sscanf(*waiter + ARRIVAL_LENGTH, REQUEST, &asked.gpus, &asked.width, &asked.limits.cap,
                   &asked.limits.mib) == 4 &&
            asked.gpus & gpu && asked.width == 1 && !asked.limits.mib &&
            places_has_slot(load, asked.limits.cap) && is_awake(*waiter))
            return true;
    }
    return false;
}

void queue_reserve(struct queue_ticket *ticket, gpu_bits gpus)
{
    char name[96];
    if (gpus == ticket->reserved)
        return;
    snprintf(name, sizeof name, SOCKET_RESERVATION "%.24s%llx", ticket->node, ticket->name,
             ticket->reserved = gpus);
    replace(&held.reservation, gpus ? node_socket_bind(name, SOCK_DGRAM) : -1);
}

void queue_leave(struct queue_ticket *ticket)
{
    replace(&ticket->ahead, -1);
    let_go();
}
