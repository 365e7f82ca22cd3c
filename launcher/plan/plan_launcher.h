/* `plan mpirun -n 8 ./app`: reads the ranks and programs from a launcher's command line. */
#ifndef GPUAFFINITY_PLAN_LAUNCHER_H
#define GPUAFFINITY_PLAN_LAUNCHER_H

#include "common/command.h"

/* The invocation that says the same in plan's own words, for a job that is started with `run`.
 * Exits if the line does not tell. */
const struct invocation *plan_launcher_translate(const struct invocation *invocation);

#endif
