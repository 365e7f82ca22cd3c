/* The order in which a node's processes wait for GPUs, with no server and no file. Each waiter
 * listens on a socket whose name holds its time of arrival and its request. It sleeps on a
 * connection to the one before it with the same request, which the kernel ends when that one leaves
 * or dies. The first with each request looks for a place, and leaves alone what an earlier waiter
 * could take or has reserved. A waiter that has not woken lately, for whatever reason, does not
 * count. The order is only for fairness: the claims keep the limits. For one thread at a time. */
#ifndef GPUAFFINITY_QUEUE_H
#define GPUAFFINITY_QUEUE_H

#include "places.h"

/* A bit for each GPU of the node. */
typedef unsigned long long gpu_bits;
gpu_bits queue_bit(const struct gpu_list *node, const struct gpu *gpu);

struct queue_request {
    gpu_bits gpus; /* those that would do */
    int width;     /* how many it needs at once */
    struct limits limits;
};

struct queue_ticket {
    unsigned long long node; /* the same for all that see the same GPUs */
    const char *name;        /* sorts by time */
    int ahead;               /* the connection to the waiter before it, or -1 */
    char ahead_name[32];     /* the start of its name */
    long long period;        /* in which it last woke */
    gpu_bits reserved;
};

struct queue_ticket queue_join(struct arena *arena, const struct gpu_list *node,
                               struct queue_request asked);

/* True at once if nobody with the same request is ahead. Else it sleeps until that one has gone, or
 * for at most `patience_ms`, and is false. */
bool queue_is_first(struct queue_ticket *ticket, int patience_ms);

/* For the first, at least once a second. */
void queue_stay_awake(struct queue_ticket *ticket);

/* Whether an earlier waiter could take a place on this GPU, or has reserved it. `names` is from
 * node_socket_list. */
bool queue_must_yield(struct arena *arena, const struct queue_ticket *ticket,
                      const struct string_list *names, gpu_bits gpu, const struct gpu_load *load);

/* Keeps later waiters off these GPUs, instead of those that it reserved before. */
void queue_reserve(struct queue_ticket *ticket, gpu_bits gpus);

void queue_leave(struct queue_ticket *ticket);

#endif
