/* Translates a driver call between the program's numbering and the true one: devices and contexts
 * on the way in, and devices on the way out. All of these keep errno. */
#ifndef GPUAFFINITY_REDIRECT_H
#define GPUAFFINITY_REDIRECT_H

#include "fold.h"

/* The device of any context, or UNKNOWN. */
int redirect_device_of(void *context);

/* The primary context of `device`, to put instead of device 0's. NULL, with a warning, if there
 * can be none. */
void *redirect_primary(int device);

/* For device 0's context, the one of the device that `zero` gives. Any other as it is. */
void *redirect_context(void *context, zero_function *zero);

/* Makes a call whose row has its letters. `zero` says what 0 means in it, where the program's
 * numbering applies. Numbers fold in any case. */
int redirect_call(const struct call *call, zero_function *zero);

#endif
