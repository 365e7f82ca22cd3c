/* Lets SIGINT, SIGTERM and SIGHUP end a process that waits. A program's handler may only set a
 * flag, as Python's does, which nobody reads meanwhile. */
#ifndef GPUAFFINITY_SIGNALS_H
#define GPUAFFINITY_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

/* Starts as {0}. */
struct ending_signals {
    struct sigaction saved[3];
    bool is_saved[3], has_begun;
};

/* Only the first call does anything. Signals that are ignored stay so. */
void signals_end_process(struct ending_signals *signals);

/* Puts the handlers back, but for those that another thread has replaced meanwhile. */
void signals_restore(const struct ending_signals *signals);

#endif
