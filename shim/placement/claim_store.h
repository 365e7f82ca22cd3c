/* The store of claims that all processes on a node share. A claim is an abstract Unix socket, which
 * needs no file, lock or clean-up, and vanishes with its process. Not for several threads
 * at once. */
#ifndef GPUAFFINITY_CLAIM_STORE_H
#define GPUAFFINITY_CLAIM_STORE_H

#include "claim.h"

struct claim_store *claim_store_of_node(void);

/* A descriptor that is to be treated like a claim of this process. */
void claim_store_adopt(int descriptor);

/* Gives back the claims that have not been handed over. */
void claim_store_give_back(void);

/* For a separate run with no limit, before it claims. The store then tells the limits that the
 * node's other runs show now. The arena must outlive its use. */
void claim_store_heed_limits(struct arena *arena);

/* Hands this process's claims to a helper that holds them exactly as long as the process lives,
 * whatever it executes, closes or leaves behind. With them goes `lifeline`, and it offers them at
 * the listener `offer`; either may be -1. `command` may be NULL. It is false where no helper
 * starts. They then stay descriptors of this process: closed in a forked child, and on exec unless
 * `kept_on_exec`. */
bool claim_store_hand_over(struct arena *arena, const char *command, int lifeline, int offer,
                           bool kept_on_exec);

#endif
