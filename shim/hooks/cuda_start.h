/* What happens when the program starts CUDA: the rank is placed, and a CUDA_VISIBLE_DEVICES that
 * the program has set since then either wins or, if it comes too late, gets a warning. All of
 * these keep errno. */
#ifndef GPUAFFINITY_CUDA_START_H
#define GPUAFFINITY_CUDA_START_H

#include <stdatomic.h>
#include <stdbool.h>

/* Before a call that starts the driver, or may. */
void cuda_start(void);

/* After a cuInit, whoever called it. */
void cuda_start_finish(int result);

/* Whether the program itself has started CUDA in a process that has a decision. */
extern atomic_bool cuda_start_was_seen;

/* Whether the program was told that its own list came too late. */
extern atomic_bool cuda_start_was_too_early;

#endif
