/* One round of the queue: it looks at the node, and acts on the rules until they grant no more. */
#ifndef GPUAFFINITY_QUEUE_GRANTING_H
#define GPUAFFINITY_QUEUE_GRANTING_H

#include "callers.h"

struct queue {
    struct callers callers;
    struct observation observation;
    unsigned mark; /* the same for each helper that has had this name */
};

/* Returns when the next round is due, in clock_ms, unless something happens before. */
long long granting_round(struct queue *queue);

/* Once a caller has been sent its place. */
void granting_note_fetched(struct queue_caller *caller);

#endif
