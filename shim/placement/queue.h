/* The order in which a node's processes wait for GPUs, with no server and no file. Each waiter
 * listens on a socket whose name holds its time of arrival, and sleeps on a connection to the one
 * before it. The kernel ends that connection when the other leaves or dies. The order is only for
 * fairness: the claims keep the cap, also where /proc hides the names. For one thread at a time. */
#ifndef GPUAFFINITY_QUEUE_H
#define GPUAFFINITY_QUEUE_H

#include "gpu_groups.h"

struct queue_ticket {
    const char *prefix;      /* the same for all that see the same node */
    const char *arrival;     /* sorts by time */
    unsigned long long gpus; /* a bit for each that it would take */
    int ahead;               /* the connection to the waiter before it, or -1 */
};

/* Waiters whose pools have no GPU in common do not hold each other up. */
struct queue_ticket queue_join(struct arena *arena, const struct gpu_list *node,
                               struct gpu_group pool);

/* True at once if nobody is ahead. Else it sleeps until the one ahead has gone, or for at most
 * `patience_ms`, and is false. A waiter that is stopped, as by Ctrl-Z, is passed. */
bool queue_is_first(struct queue_ticket *ticket, int patience_ms);

void queue_leave(struct queue_ticket *ticket);

#endif
