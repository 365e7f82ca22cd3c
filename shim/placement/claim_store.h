/* The store of claims that all processes on a node share. A claim is an abstract Unix socket, which
 * needs no file, lock or clean-up, and vanishes with its process. Not for several threads at once.
 */
#ifndef GPUAFFINITY_CLAIM_STORE_H
#define GPUAFFINITY_CLAIM_STORE_H

#include "claim.h"

/* Claims are closed in a forked child, and on exec unless they are `kept_on_exec`. */
struct claim_store *claim_store_of_node(bool kept_on_exec);

#endif
