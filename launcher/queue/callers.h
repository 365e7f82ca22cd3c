/* The processes that have asked this queue, from their first question until their lifeline ends.
 * Waiters of one ensemble that ask for the same form a line, so that the rules see only its head.
 */
#ifndef GPUAFFINITY_QUEUE_CALLERS_H
#define GPUAFFINITY_QUEUE_CALLERS_H

#include "auto_memory.h"
#include "observation.h"

#include <sys/queue.h>

enum caller_state {
    CALLER_WAITS,
    CALLER_IS_GRANTED, /* and has yet to fetch its place */
    CALLER_HAS_PLACE,
    CALLER_ALLOCATES, /* a second caller for a run whose allocation has failed */
};

/* It lives as long as it has a caller. */
struct ensemble {
    LIST_ENTRY(ensemble) link;
    unsigned long long key;
    int callers, loaded_callers;
    long long served_ms[2]; /* with a place, and with a booking */
    struct ensemble_memory memory;
};

struct queue_caller {
    TAILQ_ENTRY(queue_caller)
    link;               /* in its line while it waits, and then in `placed`; or in `allocating` */
    struct arena arena; /* holds this struct */
    enum caller_state state;
    int pid;      /* 0 if it is out of sight */
    int lifeline; /* the writing end, which is also the number of its ticket */
    unsigned pool;
    struct queue_request *request; /* without its choices */
    struct queue_answer answer;
    struct line *line;
    struct ensemble *ensemble, *turn_ensemble;
    struct allocation allocation;
    /* From the grant on. */
    struct queue_group group;
    int *slots;                    /* on each of its GPUs; NULL for a booking */
    struct number_set descriptors; /* of the names that the helper holds for it */
    long long deadline_ms;         /* of the grant or of the booking; 0 for none */
    struct run_memory memory;
    long long ticks_plus_1; /* of its CPU time, when that was last read */
};
TAILQ_HEAD(caller_list, queue_caller);

struct line {
    struct queue_head head; /* first, so that its address is this one's */
    LIST_ENTRY(line) link;
    struct arena arena; /* holds this struct */
    unsigned long long key;
    struct caller_list waiters; /* the earliest first */
};

struct callers {
    LIST_HEAD(, line) lines;
    LIST_HEAD(, ensemble) ensembles;
    struct caller_list placed, allocating;
    struct queue_caller **by_lifeline;
    int count, most_lifelines;
    int auto_count; /* of those with a limit that is auto */
};

void callers_init(struct callers *callers, int most_lifelines);

/* Makes a waiter, which owns the lifeline from now on. */
struct queue_caller *callers_add(struct callers *callers, struct observation *observation,
                                 const struct queue_request *request, int pid, int lifeline);

/* NULL for a ticket of an earlier helper, or of a caller that was dropped. */
struct queue_caller *callers_find(const struct callers *callers, struct queue_ticket ticket);

/* Takes a waiter out of its line, which ends with its last waiter. */
void callers_place(struct callers *callers, struct queue_caller *caller,
                   const struct queue_group *group);

/* Closes all that the helper holds for it. If it lives, it asks anew. */
void callers_drop(struct callers *callers, struct queue_caller *caller);

void callers_close_names(struct queue_caller *caller);

/* Has a sleeping caller ask again. */
void callers_wake(const struct queue_caller *caller);

/* The heads of all lines, as they are now. */
struct queue_head **callers_heads(struct arena *arena, const struct callers *callers, int *count);

#endif
