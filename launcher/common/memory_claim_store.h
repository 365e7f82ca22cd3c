/* A claim store in memory, so that `plan` can work out claims on an empty node without
 * making any. */
#ifndef GPUAFFINITY_MEMORY_CLAIM_STORE_H
#define GPUAFFINITY_MEMORY_CLAIM_STORE_H

#include "placement/claim.h"

struct claim_store *memory_claim_store_new(struct arena *arena);

#endif
