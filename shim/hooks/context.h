/* The rank's CUDA context: made before MPI starts, and under select kept current on every thread.
 * All of these keep errno. */
#ifndef GPUAFFINITY_CONTEXT_H
#define GPUAFFINITY_CONTEXT_H

#include <stdbool.h>

/* Around a call that starts MPI. Entering chooses the GPU, makes the context current, and reports.
 * They nest, as when a profiler's MPI_Init calls PMPI_Init. */
void context_enter_mpi(void);
int context_leave_mpi(int result); /* returns it */

/* Under select, the device for threads with no context: ours, until the program picks one. -1
 * under mask, where device 0 is right anyway. */
int context_home(void);

/* For a thread with no context: makes the home device's current and returns it. NULL if there is no
 * home, or no context yet and `may_create` is false. */
void *context_adopt(bool may_create);

/* Returns `current`, the thread's context, if it has one. A thread that never had one gets the home
 * device's, if that exists. One that has put its context down is left without. */
void *context_offer(void *current);

/* The program has made `context` current. */
void context_follow(void *context);

#endif
