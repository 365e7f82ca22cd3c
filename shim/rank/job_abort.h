/* Ends the whole job from one rank, also before MPI has started, where some launchers would leave
 * the other ranks waiting for ever. */
#ifndef GPUAFFINITY_JOB_ABORT_H
#define GPUAFFINITY_JOB_ABORT_H

/* Asks the launcher to end the other ranks, and exits without running the program's exit handlers.
 * The caller has said why. */
_Noreturn void job_abort(int status);

/* Waits up to a second until standard error has been read: a launcher that is told to abort drops
 * the output that it has not. */
void job_abort_await_reader(void);

#endif
