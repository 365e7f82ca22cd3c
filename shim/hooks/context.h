/* The rank's CUDA context: made before MPI starts, and under select kept current on every thread.
 * All of these keep errno. */
#ifndef GPUAFFINITY_CONTEXT_H
#define GPUAFFINITY_CONTEXT_H

#include <stdbool.h>

/* Around a call that starts MPI through `real`. Entering chooses the GPU, makes the context
 * current, and reports; for a serial stub it does nothing, and returns false. They nest, as when a
 * profiler's MPI_Init calls PMPI_Init. */
bool context_enter_mpi(const void *real);
int context_leave_mpi(bool was_entered, int result); /* returns the result */

/* Under select, the device for threads with no context: ours, until the program picks one. -1
 * under mask, where device 0 is right anyway. */
int context_home(void);

/* For a thread with no context: makes the home device's current and returns it. NULL if there is no
 * home, or no context yet and `may_create` is false. */
void *context_adopt(bool may_create);

/* Returns `current`, the thread's context, if it has one. A thread that never had one gets the home
 * device's, if that exists. One that has put its context down is left without. */
void *context_offer(void *current);

/* Someone has made `context` current: for good, or pushed for a while. */
void context_follow(void *context, bool is_pushed);

/* Someone has retained or created a context on this device (UNKNOWN will do), which is how all work
 * on a GPU begins. */
void context_note_use(int device);

/* A runtime has found `context` current. That shows use only if MPI made the context through the
 * program's own runtime, which then does not retain it again. */
void context_note_found(void *context);

#endif
