/* A board in memory, for working out claims on an empty node without making any. */
#ifndef GPUAFFINITY_PAPER_BOARD_H
#define GPUAFFINITY_PAPER_BOARD_H

#include "core/claim.h"

struct board *paper_board_new(struct arena *arena);

#endif
