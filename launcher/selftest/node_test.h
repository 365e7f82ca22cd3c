/* One node's self-test: its ranks, and what each of them measured. */
#ifndef GPUAFFINITY_NODE_TEST_H
#define GPUAFFINITY_NODE_TEST_H

#include "protocol.h"
#include "util/arena.h"

enum outcome { NOT_TRIED, WORKED, REFUSED, WRONG_BYTES };

struct link {
    enum outcome outcome;
    double speed; /* GB/s */
    int error;    /* CUDA's */
    bool is_slow;
};

struct tested_rank {
    struct greeting greeting;
    int connection;
    const char *failure; /* why it dropped out, or NULL */
    struct seat seat;
    struct link host[2]; /* to and from the GPU */
    struct link *reads;  /* of each rank's buffer */
    struct shared_buffer shared;
    int sharing_error;
};

struct node_test {
    struct tested_rank *ranks; /* by local rank */
    int count;
    int missing; /* ranks that never came */
    int timeout_s;
};

/* Has the ranks copy, one at a time so that none slows another. Each reads the buffer of the first
 * other rank on every GPU. No step takes longer than the timeout. */
void node_test_run(struct arena *arena, struct node_test *test);

static inline int node_test_rank_number(const struct tested_rank *rank)
{
    return rank->greeting.world < 0 ? rank->greeting.local : rank->greeting.world;
}

#endif
