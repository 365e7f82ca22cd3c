/* Beside its claim on each GPU, a run with a limit holds a name that shows its limits and its
 * process. So they bind every user's runs, and outlive the queue that granted them. */
#ifndef GPUAFFINITY_SHOWN_LIMITS_H
#define GPUAFFINITY_SHOWN_LIMITS_H

#include "util/procfs.h"

struct shown_limits {
    int slot;      /* of its claim */
    int cap, mib;  /* 0 for no limit */
    unsigned pool; /* the same for the workers of one pool; 0 for others */
    struct process_id process;
    unsigned queue; /* stands for the queue that granted it */
};

struct shown_list {
    struct shown_limits *items;
    int count;
    int cap; /* the lowest among them, or 0 */
};

const char *shown_limits_name(struct arena *arena, const char *gpu, struct shown_limits limits);

/* Those on the GPU with this identity, one for each slot. `names` is from node_socket_list. */
struct shown_list shown_limits_on(struct arena *arena, const struct string_list *names,
                                  const char *gpu);

#endif
