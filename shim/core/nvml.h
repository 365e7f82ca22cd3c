/* Listing GPUs without starting CUDA. */
#ifndef GPUAFFINITY_NVML_H
#define GPUAFFINITY_NVML_H

#include "gpu.h"
#include "notes.h"

/* What to ask beyond the usual. */
enum nvml_extra { NVML_USUAL, NVML_BUSY, NVML_MEMORY };

/* Fills `gpus` with those this process can reach, in PCI order, each followed by its MIG instances,
 * with no entries. False if NVML cannot tell: in silence if it is absent, else with a warning. */
bool nvml_list(struct gpus *gpus, enum nvml_extra extra, struct notes *notes);

#endif
