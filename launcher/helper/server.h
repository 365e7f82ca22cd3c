/* The loop of the MPS keeper and of the sampler: it takes one message from each connection of its
 * own user, and watches each process that has called until that ends. The kernel says who calls,
 * and a pidfd when it has ended. */
#ifndef GPUAFFINITY_SERVER_H
#define GPUAFFINITY_SERVER_H

#include "util/number_set.h"
#include "util/procfs.h"

struct caller {
    struct arena arena; /* holds this struct, and is freed when the process has ended */
    struct process_id id;
    int watch;
    void *data;        /* the helper's; NULL at first */
    struct task *task; /* the sampler's too: see tasks.h */
    bool had_ended;    /* before the messages were taken, so that none of its own is left */
};

bool caller_has_ended(const struct caller *caller);

struct server {
    int listener;
    int wake; /* a further descriptor that ends a wait, or -1 */
    /* An answer may go to `connection`, which is closed afterwards. A NUL follows the message. */
    void (*take)(struct caller *caller, const char *message, size_t length, int connection);
    void (*on_end)(struct caller *caller); /* may be NULL */
    struct number_set descriptors;         /* that came with the message, for `take` to keep */
    struct caller **callers;
    int count;
};

/* Takes the messages that have come, and forgets the callers that have ended. Returns whether any
 * is left. */
bool server_serve(struct server *server);

/* Sleeps until there is something to serve, or until the deadline if that is not 0. */
void server_wait(const struct server *server, long long deadline);

#endif
