/* Under `gpu-memory = auto`, an allocation that fails waits for other runs to end, and is tried
 * again. No other run has its allocations wrapped. */
#ifndef GPUAFFINITY_ALLOCATION_H
#define GPUAFFINITY_ALLOCATION_H

#include <stdbool.h>

/* A runtime fetches its functions before there is a decision, so until then the variables tell. */
bool allocation_is_wrapped(void);

#endif
