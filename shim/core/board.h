/* The node's real board: a claim is an abstract Unix socket, which needs no file, lock or clean-up,
 * and vanishes with its process. Not for several threads at once. */
#ifndef GPUAFFINITY_BOARD_H
#define GPUAFFINITY_BOARD_H

#include "claim.h"

/* For a descriptor that must outlive exec: shell scripts reuse the low ones without asking. */
enum { LOWEST_DESCRIPTOR = 100 };

/* Claims are closed in a forked child, and on exec unless they are `kept_on_exec`. */
struct board *board_of_node(bool kept_on_exec);

/* A descriptor that holds `name` on this node and is readable after a knock, or -1. */
int board_open_door(const char *name);

/* True for the first to knock at the door `name`; false for all others, and if there is no door. */
bool board_knock(const char *name);

#endif
