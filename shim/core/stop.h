/* Ending the whole job from one rank. */
#ifndef GPUAFFINITY_STOP_H
#define GPUAFFINITY_STOP_H

enum { STOP_STATUS = 125 };

/* Prints `message` as it is, asks the launcher to end the other ranks, and exits without
 * running the program's exit handlers. */
_Noreturn void stop_job(int status, const char *message);

#endif
