/* Under `gpuaffinity run --mps always SCRIPT`, the script's programs name GPUs by the node's
 * numbers, while the daemon numbers those that it serves from 0. UUIDs mean the same to both. */
#ifndef GPUAFFINITY_ENSEMBLE_LIST_H
#define GPUAFFINITY_ENSEMBLE_LIST_H

#include "util/environment.h"

#include <stdbool.h>

/* Whether the daemon that the variables name is such a one. */
bool ensemble_is_around(void);

/* Under it, adds the change that keeps the meaning of CUDA_VISIBLE_DEVICES: UUIDs for numbers, or
 * no MPS for GPUs that the daemon does not serve. It may load NVML. */
void ensemble_keep_list(struct env_changes *changes);

#endif
