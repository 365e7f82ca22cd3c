/* Listing GPUs without starting CUDA. */
#ifndef GPUAFFINITY_NVML_H
#define GPUAFFINITY_NVML_H

#include "gpu.h"
#include "notes.h"

/* What to ask beyond the usual. */
enum nvml_extra { NVML_USUAL, NVML_BUSY, NVML_MEMORY };

enum nvml_answer {
    NVML_LISTED,
    NVML_CANNOT_TELL, /* in silence if it is absent, else with a warning */
    NVML_NO_DRIVER,   /* a node without GPUs that has the libraries, or else the Toolkit's stub */
};

/* Fills `gpus` with those this process can reach, in PCI order, each followed by its MIG instances,
 * with no entries. */
enum nvml_answer nvml_list(struct gpus *gpus, enum nvml_extra extra, struct notes *notes);

#endif
