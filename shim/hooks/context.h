/* Keeps the rank's CUDA context current on every thread, and follows the program where it picks
 * another. All of these keep errno. */
#ifndef GPUAFFINITY_CONTEXT_H
#define GPUAFFINITY_CONTEXT_H

#include "util/diagnostics.h"

/* The GPU that device 0 stands for: the rank's own, or the first of a list that came late. */
int context_own_device(void);

/* The device for threads with no context: that one, until the program picks another. */
int context_home(void);

/* Retains the device's primary context. NULL, with a warning, if that fails. */
void *context_retain(int device, struct diagnostics *diagnostics);

/* Makes the context of `device` current, or with UNKNOWN the home device's, before anyone has asked
 * for it. Returns the device, or UNKNOWN with a warning. */
int context_make_early(int device, struct diagnostics *diagnostics);

/* For a thread with no context: makes the home device's current and returns it. NULL if that fails,
 * or if there is no context yet and `may_create` is false. */
void *context_adopt(bool may_create);

/* Someone has been handed the thread's context. */
void context_note_found(void);

/* Someone has retained or created a context on this device, which is how all work on a GPU begins.
 */
void context_note_use(int device);

/* The program has made a context on `device` current: for good, or pushed for a while. */
void context_note_pick(int device, bool is_pushed, bool is_created);

/* Gives up an early context that nobody has used, unless it is on `device`. */
void context_give_up_unused(int device);

/* The driver has refused the program a context. Warns if the job's other ranks are the cause. */
void context_note_refusal(int result);

#endif
