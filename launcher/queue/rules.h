/* Who gets the next place, and why the others wait. Pure functions of what the queue has seen, with
 * the clock passed in. */
#ifndef GPUAFFINITY_QUEUE_RULES_H
#define GPUAFFINITY_QUEUE_RULES_H

#include "core/queue_request.h"
#include "placement/shown_limits.h"
#include "util/text.h"

enum {
    RULES_IDLE_MS = 5000,
    RULES_MARGIN_PART = 5 /* `auto` promises a fifth more than the peak */
};

/* A run of any user that shows its limits, or a booking of this queue. */
struct holder {
    struct shown_limits shown;
    int used_mib;
    bool is_booking;
    bool is_own;                 /* of this queue, perhaps through an earlier helper */
    bool mib_is_auto;            /* its promise is then 0 while its size is not known */
    struct queue_caller *caller; /* if this helper granted it. The rules do not look into it */
};

/* What a waiter wants of one GPU. Queues show these to each other. */
struct turn {
    long long ms; /* the lower goes first */
    int cap;
    bool is_booking;
    bool is_reservation; /* it keeps later waiters off even while it has no room */
    bool is_own;
};

struct queue_gpu {
    const char *identity;
    int memory_mib; /* 0 if it is not known */
    bool is_exclusive, has_process, is_working;
    int claims, free_slot;
    struct holder *holders;
    struct turn *turns;
    int holder_count, turn_count;
    int strangers_mib;   /* in use by processes that are no holders */
    int unlisted_mib;    /* by no process in sight: the driver's own, a container's, or a cache */
    long long active_ms; /* when it or its holders' CPUs last worked, or were not watched */
    int auto_cap;
    bool is_out_of_memory; /* an allocation waits */
    bool is_wanted;        /* by a waiter that has reached CUDA */
};

struct queue_group {
    struct queue_gpu **gpus;
    int count, number, distance;
};

/* Those that pass sooner come first. */
enum obstacle_kind {
    OBSTACLE_NONE,
    OBSTACLE_TURN,
    OBSTACLE_BOOKINGS,
    OBSTACLE_OWN_CAP,
    OBSTACLE_OTHERS_CAP,
    OBSTACLE_MEMORY,
    OBSTACLE_AUTO_CAP,
    OBSTACLE_UNKNOWN_SIZE,
    OBSTACLE_ALLOCATION,
    OBSTACLE_EXCLUSIVE,
    OBSTACLE_IDLE_POOL, /* whose workers hold the memory */
};

struct obstacle {
    enum obstacle_kind kind;
    int amount; /* the limit, or the MiB */
};

/* The first of the waiters of one ensemble that ask for the same. */
struct queue_head {
    struct queue_limits limits; /* with the promise that `auto` makes now */
    struct queue_group *groups; /* the nearest first */
    int group_count, preferred_group;
    unsigned pool;
    long long asked_ms, served_ms; /* the second is when its ensemble last got a place, or 0 */
    bool has_loaded_run;           /* its ensemble has one that is booked, or waits in CUDA */
    bool has_tasks;                /* which may be waiting for it, so it waits for nobody */
    /* The rules leave these. */
    struct obstacle obstacle;
    const struct queue_group *reserved;
};

struct grant {
    struct queue_head *head; /* NULL if nobody gets a place now */
    const struct queue_group *group;
    bool passes_cap;
};

/* Sorts the heads, and adds the turns of those that go on waiting to their GPUs. */
struct grant rules_next_grant(struct arena *arena, struct queue_head **heads, int count,
                              long long now_ms);

/* Whether the limits allow the head on this GPU, whoever's turn it is. */
bool rules_has_room(const struct queue_head *head, const struct queue_gpu *gpu, long long now_ms);

#endif
