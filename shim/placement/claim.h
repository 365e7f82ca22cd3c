/* Picks the least loaded or nearest of several groups of GPUs, while the node's other processes do
 * the same. Each records its pick, a claim, in a store that all can read. If the store fails, the
 * rank still gets a group, with a warning. */
#ifndef GPUAFFINITY_CLAIM_H
#define GPUAFFINITY_CLAIM_H

#include "policy.h"

enum slot_result { SLOT_TAKEN_NOW, SLOT_IN_USE, SLOT_FAILED };

/* Where claims are kept: each name has numbered slots, and a slot has one holder at most. */
struct claim_store {
    /* The number of holders of `name`, and its lowest free slot. */
    int (*count)(struct claim_store *store, const char *name, int *free_slot);
    /* Atomic. SLOT_FAILED leaves errno set. */
    enum slot_result (*take)(struct claim_store *store, const char *name, int slot);
    /* The lowest `max-per-gpu` among the holders of `name`, or 0. May be NULL. */
    int (*cap)(const char *name);
};

struct claim {
    int group;     /* a position in groups->items */
    int slot;      /* differs between the ranks that hold this group at one time */
    bool is_taken; /* an exclusive GPU that another process has: a context would fail */
};

/* Takes the best of the choice's candidates, of which there must be one at least. Waits for nobody.
 * `fallback` spreads the ranks, with a warning, if the store fails. */
struct claim claim_best(struct arena *arena, struct claim_store *store,
                        const struct gpu_groups *groups, const struct policy_choice *choice,
                        bool under_mps, int fallback, struct diagnostics *diagnostics);

#endif
