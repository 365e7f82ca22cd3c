/* Warns of a program that ends up on another rank's GPU, or is shut out of its own by another rank.
 * All of these keep errno. */
#ifndef GPUAFFINITY_CROWDING_H
#define GPUAFFINITY_CROWDING_H

#include "util/diagnostics.h"

/* The program has begun to work on this device, which may be UNKNOWN. */
void crowding_note_use(int device);
/* Under select, it has made a context on `device` current. `mpi_device` may be UNKNOWN. */
void crowding_note_move(int device, int mpi_device);

/* Whether a context failed with this result for the job's other ranks. If so it adds the warning.
 */
bool crowding_explains(int result, struct diagnostics *diagnostics);
/* The same for a context that the program asked for, with the warning delivered. */
void crowding_note_refusal(int result);

#endif
