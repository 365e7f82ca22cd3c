/* Makes device 0 the rank's GPU for each caller that has asked for it: an "asker", known by the
 * library or program that its calls come from. All other callers go on with true numbers. All of
 * these keep errno. */
#ifndef GPUAFFINITY_REDIRECT_H
#define GPUAFFINITY_REDIRECT_H

#include "hook.h"
#include "state.h"

/* The asker that code at this address belongs to, or NULL. */
struct asker *redirect_asker(const void *address);

/* The call retains or creates a context on `device`. Returns the device that it is to get. */
int redirect_device(const struct call *call, int device);

/* The call has made `context`, on `device`, current. Returns the context to put in its place, or
 * NULL. */
void *redirect_current(const struct call *call, void *context, int device);

/* The asker's pick of a context, where that needs no question to the driver. Returns the context
 * that it is to get. */
void *redirect_known_context(struct asker *asker, void *context, bool is_pushed);

/* The rank's primary context in place of device 0's; any other as it is. */
void *redirect_context(void *context);

/* Makes a call whose row has its letters: an asker's devices and contexts are translated on the way
 * in, and its results on the way out. */
int redirect_call(const struct call *call, struct asker *asker);

/* Turns the rank's GPU into 0 at `device`, if that is what the asker calls it. */
void redirect_answer(const struct asker *asker, int *device);

/* The device that 0 means where memory is placed, whoever says it. A program that never picks
 * believes that it is on device 0, and libraries pass on the number that a runtime told them. */
int redirect_for_memory(void);

#endif
