/* Keeps the rank's CUDA context current on every thread, and follows the program where it picks
 * another. All of these keep errno. */
#ifndef GPUAFFINITY_CONTEXT_H
#define GPUAFFINITY_CONTEXT_H

#include "state.h"

/* The handle of a device's primary context, or NULL if none has been seen. It stays valid while the
 * context is not made. */
static inline void *context_primary(int device)
{
    return device >= 0 && device < MOST_DEVICES ? process.primaries[device] : NULL;
}
void context_note_primary(int device, void *context);

/* Retains the device's primary context. NULL, with a warning, if that fails. */
void *context_retain(int device, struct diagnostics *diagnostics);

/* Makes the context of `device` current, or with UNKNOWN the default device's, before anyone has
 * asked for it. Returns the device, or UNKNOWN with a warning. */
int context_make_early(int device, struct diagnostics *diagnostics);

/* For a thread with no context: makes the default device's current and returns it. NULL if that
 * fails, or if there is no context yet and `may_create` is false. */
void *context_adopt(bool may_create);

/* Leaves the thread with no context, as if it were new. */
void context_put_down(void);

/* The same if it has one from us that nobody has worked in, and another thread has since chosen
 * another device. Returns whether it did. */
bool context_put_down_if_outdated(void);

/* Someone has been handed the thread's context. */
void context_note_found(void);

/* Someone has retained or created a context on this device, which is how all work on a GPU begins.
 */
void context_note_use(int device);

/* The program has made a context on `device` current. */
void context_note_current(int device, bool is_created);

/* Gives up an early context that nobody has used, unless it is on `device`. */
void context_give_up_unused(int device);

/* The driver has refused the program a context. Warns if the job's other ranks are the cause. */
void context_note_refusal(int result, bool is_needed);

#endif
