/* Ends the whole job from one rank, also before MPI has started, where some launchers would leave
 * the other ranks waiting for ever. */
#ifndef GPUAFFINITY_JOB_ABORT_H
#define GPUAFFINITY_JOB_ABORT_H

/* Asks the launcher to end the other ranks, and exits without running the program's exit handlers.
 * The caller has said why. */
_Noreturn void job_abort(int status);

#endif
