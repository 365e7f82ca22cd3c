/* Under select, keeps the rank's CUDA context current on every thread, and follows the program
 * where it picks another. All of these keep errno. */
#ifndef GPUAFFINITY_CONTEXT_H
#define GPUAFFINITY_CONTEXT_H

#include "util/diagnostics.h"

/* Makes the context of `device` current, or with UNKNOWN the rank's own. Returns the device, or
 * UNKNOWN with a warning. */
int context_make(int device, struct diagnostics *diagnostics);
/* MPI may hold on to this device's context from now on. */
void context_keep_for_mpi(int device);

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
