/* The places on a node's GPUs and who waits for one, from all users' claims and queues. */
#ifndef GPUAFFINITY_STATUS_QUEUES_H
#define GPUAFFINITY_STATUS_QUEUES_H

#include "gpu/gpu.h"

struct seen_places {
    int claims, cap; /* the second is 0 for none */
    long long promised_mib;
    bool cap_is_auto;
};

struct seen_waiter {
    int pid; /* UNKNOWN in another PID namespace */
    const char *user, *reason;
    const char *command; /* NULL if /proc does not tell */
    double waited_seconds;
};

struct seen_queues {
    struct seen_places *places;     /* for each GPU */
    struct seen_waiter *waiters;    /* the longest wait first */
    int waiter_count, silent_count; /* the second is of queues that did not answer */
};

struct seen_queues queues_ask(struct arena *arena, const struct gpu_list *gpus);

#endif
