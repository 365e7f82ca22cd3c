/* What a run under a limit says to its queue, `gpuaffinity helper queue`, and what that answers.
 *
 * Each question has a connection of its own, and is answered at once. The first answer brings a
 * *lifeline*: the reading end of a pipe. A waiter sleeps on it, and asks again when a byte comes or
 * the pipe ends with the helper. The helper sees by it when the run has ended. Sockets would do
 * that too, but a thousand of them make the node's names slow to list. */
#ifndef GPUAFFINITY_QUEUE_REQUEST_H
#define GPUAFFINITY_QUEUE_REQUEST_H

#include "placement/placement.h"
#include "report.h"
#include "util/procfs.h"

enum { QUEUE_MOST_GPUS = 1024, QUEUE_IDENTITY_SIZE = 64, QUEUE_REASON_SIZE = 160 };

/* One of the GPUs that would do. Those of a group follow each other. */
struct queue_choice {
    char identity[QUEUE_IDENTITY_SIZE];
    int group, distance; /* as in struct candidate */
    int memory_mib;      /* 0 if it is not known */
    bool is_exclusive, has_process;
};

struct queue_limits {
    int cap, mib; /* 0 for none, and for auto */
    bool cap_is_auto, mib_is_auto;
    bool has_mps;
    /* It is `run`, and has loaded nothing yet. Its place then only holds up later bookings. */
    bool is_booking;
};

/* By which the helper knows a caller again. */
struct queue_ticket {
    int number;
    long long issued_ns;
};

struct queue_request {
    struct queue_ticket ticket; /* all zero at first */
    struct queue_limits limits;
    long long asked_ms;               /* when it began to wait, in clock_ms */
    unsigned long long turn_ensemble; /* which takes turns with others */
    unsigned long long ensemble;      /* whose runs are taken to be of one size */
    unsigned long long self,
        runner;          /* hashes of this process, and of the one that it is a task of */
    int preferred_group; /* taken if it has room; or UNKNOWN */
    bool is_forked;      /* and has not called exec since */
    bool was_runner;     /* a task has taken over its place, and now it works itself */
    struct {
        bool has_failed; /* so it has its place, and asks when to try again */
        bool is_repeat;
        int mib; /* 0 if it is not known */
    } allocation;
    int count;
    struct queue_choice choices[];
};

struct queue_answer {
    struct queue_ticket ticket;
    bool has_lifeline; /* which is then the first descriptor; the others are claims and limits */
    bool is_granted;
    bool passes_cap;  /* since idle workers of its pool hold the places */
    bool is_hopeless; /* they hold the memory */
    bool is_last_try; /* of an allocation */
    int wanted_mib;   /* the `gpu-memory` that would have held it */
    int group, slot;
    int auto_cap; /* in force */
    int runs;     /* as in struct held_claim, under that cap */
    struct found_limit found;
    enum key cause;                 /* the caller's setting that it waits for, or KEY_COUNT */
    char reason[QUEUE_REASON_SIZE]; /* follows "waiting for" */
};

/* One process's dealings with its queue. */
struct queue_call {
    const char *command, *name;
    struct queue_request *request;
    struct queue_answer answer;
    int lifeline; /* or -1 */
};

/* For a place on one of the choice's candidates. The caller may then fill in more of the request.
 */
struct queue_call queue_call_new(struct arena *arena, const struct node *node,
                                 struct policy_choice choice, const char *command,
                                 int helper_namespace);

/* Asks, and starts the helper if there is none. What is granted goes to the claim store. Fails
 * through the diagnostics. */
bool queue_call_ask(struct queue_call *call, struct diagnostics *diagnostics);

/* Sleeps until it is worth asking again, or until the deadline if that is not 0. */
void queue_call_sleep(struct queue_call *call, long long deadline);

/* The last answer's reason, with the setting behind it. */
const char *queue_call_reason(struct arena *arena, const struct queue_call *call,
                              const struct settings *settings);

#endif
