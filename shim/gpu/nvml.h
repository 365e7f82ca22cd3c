/* Lists the node's GPUs through NVML, which unlike the CUDA driver does not fix which of them the
 * process sees. The library is opened at run time; its failures are warnings. */
#ifndef GPUAFFINITY_NVML_H
#define GPUAFFINITY_NVML_H

#include "gpu.h"
#include "util/diagnostics.h"

/* Bits that say what to do beyond the usual. */
enum {
    NVML_BUSY = 1,
    NVML_MEMORY = 2,
    /* Until nvml_close or exec. Without persistence mode, the kernel stops a GPU that nobody has
     * open, and cuInit would have to start it again. */
    NVML_STAY_OPEN = 4,
    NVML_VERSION = 8,
};

enum nvml_answer {
    NVML_LISTED,
    NVML_CANNOT_TELL, /* in silence if it is absent, else with a warning */
    NVML_NO_DRIVER,   /* a node without GPUs that has the libraries, or else the Toolkit's stub */
};

/* Fills `gpus` with those this process can reach, in PCI order, each followed by its MIG instances,
 * with no entries. */
enum nvml_answer nvml_list(struct arena *arena, struct gpu_list *gpus, unsigned extras,
                           struct diagnostics *diagnostics);

/* Ends what NVML_STAY_OPEN left open, if anything. */
void nvml_close(struct diagnostics *diagnostics);

#endif
