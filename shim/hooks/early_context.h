/* Has the rank's context ready when MPI looks for it: see decision_context_time. Keeps errno. */
#ifndef GPUAFFINITY_EARLY_CONTEXT_H
#define GPUAFFINITY_EARLY_CONTEXT_H

/* Before a driver call that can be a process's first: cuInit, or one that only asks. */
void early_context_at_call(void);

#endif
