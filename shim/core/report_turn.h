/* After per-rank `run`, the library in the program and run's late reporter could each write the
 * rank's report. Whoever takes the turn first does. `pid` is the process id of that `run`. */
#ifndef GPUAFFINITY_REPORT_TURN_H
#define GPUAFFINITY_REPORT_TURN_H

#include <stdbool.h>

/* A descriptor that keeps the turn on offer, and is readable once it is taken; or -1. */
int report_turn_offer(int pid);

/* True for the first to ask; false for all others, and if it is not on offer. */
bool report_turn_take(int pid);

#endif
