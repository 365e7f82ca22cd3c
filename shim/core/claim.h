/* Settling on one of several candidates, together with the node's other processes. */
#ifndef GPUAFFINITY_CLAIM_H
#define GPUAFFINITY_CLAIM_H

#include "choose.h"

enum slot_result { SLOT_TAKEN_NOW, SLOT_IN_USE, SLOT_FAILED };

/* Where claims are kept: each name has numbered slots, and a slot has one holder at most. */
struct board {
    /* The number of holders of `name`, and its lowest free slot. */
    int (*count)(struct board *board, const char *name, int *free_slot);
    /* Atomic. SLOT_FAILED leaves errno set. */
    enum slot_result (*take)(struct board *board, const char *name, int slot);
};

struct claim {
    int group;       /* a place in scheme->groups */
    int slot;        /* differs between the ranks that hold this group at one time */
    bool is_crowded; /* an exclusive GPU that another process has: a context would fail */
};

/* Takes the best of the choice's candidates, of which there must be one at least. Waits for nobody.
 * `fallback` spreads the ranks, with a warning, if the board fails. */
struct claim claim_best(struct board *board, const struct scheme *scheme,
                        const struct choice *choice, bool under_mps, int fallback,
                        struct notes *notes);

#endif
