/* The node's real board: a claim is an abstract Unix socket, which needs no file, lock or clean-up,
 * and vanishes with its process. Not for several threads at once. */
#ifndef GPUAFFINITY_BOARD_H
#define GPUAFFINITY_BOARD_H

#include "claim.h"

/* For a descriptor that must outlive exec: shell scripts reuse the low ones without asking. */
enum { LOWEST_DESCRIPTOR = 100 };

/* Claims are closed in a forked child, and on exec unless they are `kept_on_exec`. */
struct board *board_of_node(bool kept_on_exec);

/* A datagram socket that holds `name` on this node until it is closed, or -1 with errno set. */
int board_bind(const char *name);

/* Sends a byte to the holder of `name`. False if there is none. */
bool board_knock(const char *name);

#endif
