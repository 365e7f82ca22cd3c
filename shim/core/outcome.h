/* From a node and a rank to what that rank gets. Touches nothing but the board. */
#ifndef GPUAFFINITY_OUTCOME_H
#define GPUAFFINITY_OUTCOME_H

#include "node.h"

struct outcome {
    struct rank rank;
    struct choice choice;
    struct claim claim;
    struct group group;  /* empty for a rank with no GPU */
    enum method method;  /* mask or select */
    int *ordinals;       /* the CUDA device number of each of the group's GPUs */
    const char *visible; /* the new CUDA_VISIBLE_DEVICES, or NULL to leave it */
    struct binding binding;
};

/* A claim that this process holds already. */
struct held_claim {
    const char *identity; /* of its first GPU; NULL for no claim */
    int slot;
};

/* `cpus` is where the launcher bound the rank, and may be empty. */
struct outcome outcome_decide(const struct node *node, const struct rank *rank,
                              const struct numbers *cpus, struct board *board,
                              struct held_claim held, struct notes *notes);

/* The setting that decided it and where that was set, or why there is no GPU. */
const char *outcome_reason(struct arena *arena, const struct node *node,
                           const struct outcome *outcome);

/* Fails through the notes if `strict` forbids this outcome. */
void outcome_check_strict(const struct node *node, const struct outcome *outcome,
                          struct notes *notes);

#endif
