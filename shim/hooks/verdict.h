/* Decides, once in a rank, whether device 0 means its own GPU. It does, unless the program has an
 * order of its own. The sign of that is a rank of the launch that asks for a device which is
 * neither 0 nor its own. All of these keep errno. */
#ifndef GPUAFFINITY_VERDICT_H
#define GPUAFFINITY_VERDICT_H

#include <stdbool.h>

/* The program asks for this device. Returns whether it is to get the rank's GPU in its place. The
 * first time that it asks for 0, this may wait for half a second. */
bool verdict_redirects(int device);

#endif
