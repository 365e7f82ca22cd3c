/* The process that owns one MPS daemon. It admits its own user's ranks, watches them,
 * and when the last has ended quits the daemon and removes its directory. A second process,
 * the guard, does that if the keeper is killed. mps/request.h is the other side. */
#ifndef GPUAFFINITY_MPS_KEEPER_H
#define GPUAFFINITY_MPS_KEEPER_H

#include <stdbool.h>

/* `listener` has a first caller waiting, and `control` is the daemon's program. Returns the exit
 * status. */
int mps_keeper_run(int listener, bool is_exclusive, const char *control);

#endif
