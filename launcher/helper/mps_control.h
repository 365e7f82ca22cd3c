/* Starts and stops NVIDIA's MPS daemon in a directory from mps_directory.h. It serves the GPUs
 * in this process's CUDA_VISIBLE_DEVICES. Only the keeper uses this: it forks and sets variables
 * freely. */
#ifndef GPUAFFINITY_MPS_CONTROL_H
#define GPUAFFINITY_MPS_CONTROL_H

#include "util/diagnostics.h"
#include "util/procfs.h"

struct mps_daemon {
    const char *control; /* the program */
    const char *directory;
    struct process_id id; /* it leads a process group; all zero if it is not known */
};

const char *mps_control_pipe_directory(struct arena *arena, const struct mps_daemon *daemon);

/* Returns once a client has been served. The daemon's id is written to `witness` before it runs.
 * Fails through the diagnostics, after a while if the daemon hangs. */
bool mps_control_start(struct arena *arena, struct mps_daemon *daemon, int witness,
                       struct diagnostics *diagnostics);

/* Tells it to quit. From now on a process that starts CUDA runs without MPS, where a daemon that is
 * quitting would refuse it. */
void mps_control_quit(struct arena *arena, const struct mps_daemon *daemon);

/* Waits for it to go, and removes the directory. It is killed if it hangs, but never under a
 * client. */
void mps_control_clear(struct arena *arena, const struct mps_daemon *daemon);

#endif
