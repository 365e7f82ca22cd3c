/* Has the rank's context ready when MPI looks for it. A compiled program gets it before MPI starts.
 * In an interpreter it waits for its first user, so that a script may still set
 * CUDA_VISIBLE_DEVICES, or never use a GPU. All of these keep errno. */
#ifndef GPUAFFINITY_EARLY_CONTEXT_H
#define GPUAFFINITY_EARLY_CONTEXT_H

#include <stdbool.h>

/* Around a call that starts MPI through `real`. Entering chooses the GPU; for a serial stub it does
 * nothing, and returns false. They nest, as when a profiler's MPI_Init calls PMPI_Init. */
bool early_context_enter_mpi(const void *real);
int early_context_leave_mpi(bool was_entered, int result); /* returns the result */

/* Before a driver call that can be a process's first: cuInit, or one that only asks. */
void early_context_at_call(bool starts_driver);

#endif
