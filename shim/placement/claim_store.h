/* The store of claims that all processes on a node share. A claim is an abstract Unix socket, which
 * needs no file, lock or clean-up, and vanishes with its process. Not for several threads
 * at once. */
#ifndef GPUAFFINITY_CLAIM_STORE_H
#define GPUAFFINITY_CLAIM_STORE_H

#include "claim.h"

struct claim_store *claim_store_of_node(void);

/* Takes any name of the node's, which is then treated like a claim. */
enum slot_result claim_store_hold(const char *name);
bool claim_store_is_held(const char *name, int slot);

/* Whether one of the first `count` slots of `name` is free, which is much cheaper than counting. */
bool claim_store_has_low_slot(const char *name, int count);

/* Gives back the claims that have not been handed over. */
void claim_store_give_back(void);

/* A helper drops a claim a moment after its process has ended. This waits for that, briefly. */
void claim_store_await_the_ended(void);

/* Hands this process's claims to a helper that holds them exactly as long as the process lives,
 * whatever it executes, closes or leaves behind. `command` may be NULL. Where no helper starts,
 * they stay descriptors of this process: closed in a forked child, and on exec unless
 * `kept_on_exec`. */
void claim_store_hand_over(struct arena *arena, const char *command, bool kept_on_exec);

#endif
