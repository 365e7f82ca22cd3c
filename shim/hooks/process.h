/* Holds the one decision of the process that the library is in, and makes it at the first MPI or
 * CUDA call. Safe for any threads, across fork, and from constructors. */
#ifndef GPUAFFINITY_PROCESS_H
#define GPUAFFINITY_PROCESS_H

#include "core/decision.h"

/* Makes the decision if this trigger is the first to call for one. NULL while there is none, as in
 * a bystander or in a call that our own set-up caused. Keeps errno. May stop the job. */
const struct decision *process_decide(enum trigger trigger);

/* The decision, if it has been made. */
const struct decision *process_decision(void);

/* Whether this thread is inside process_decide. */
bool process_is_choosing(void);

/* Guards the decision's diagnostics. Nothing that loads a library or calls the driver may run under
 * it.
 */
void process_lock(void);
void process_unlock(void);

/* Adds diagnostics to the decision's, prints the new ones, and frees them. May stop the job.
 */
void process_deliver(struct diagnostics *diagnostics);

#endif
