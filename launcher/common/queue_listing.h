/* What a queue tells `status`. Any user may ask, with a message of one byte. The answer brings a
 * file of these entries. They hold no command line, so /proc decides who may see those. */
#ifndef GPUAFFINITY_QUEUE_LISTING_H
#define GPUAFFINITY_QUEUE_LISTING_H

#include "core/queue_request.h"

/* Of a waiter, or else of a GPU. */
struct queue_entry {
    int is_waiter;
    struct process_id process;
    long long asked_ms;
    int auto_cap; /* 0 if no run asks for one */
    int promised_mib;
    char text[QUEUE_REASON_SIZE]; /* the waiter's reason, or the GPU's identity */
};

#endif
