/* Finds an MPS daemon, whoever started it, and asks which GPUs it serves. Nothing here starts
 * the driver in this process. */
#ifndef GPUAFFINITY_DAEMON_H
#define GPUAFFINITY_DAEMON_H

#include "gpu/gpu.h"
#include "util/diagnostics.h"
#include "util/string_list.h"

#define MPS_PIPE_VARIABLE "CUDA_MPS_PIPE_DIRECTORY"
#define MPS_SHARE_VARIABLE "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"
#define MPS_CONTROL_PROGRAM "nvidia-cuda-mps-control"

/* How many processes a daemon gives a context on this GPU. `cuda_version` may be 0. */
int mps_most_clients(const struct gpu *gpu, int cuda_version);

/* Where the driver will look for a daemon. */
const char *mps_directory(void);

/* A daemon leaves its files behind when it quits, so only an answer counts. */
bool mps_daemon_answers(const char *directory);

/* On PATH or beside nvidia-smi. Fails through the diagnostics, with NULL. */
const char *mps_find_control(struct arena *arena, struct diagnostics *diagnostics);

/* The UUIDs of the devices that a client gets with this CUDA_VISIBLE_DEVICES, which may be NULL. It
 * asks `gpuaffinity helper devices`, and is empty if that fails. */
struct string_list mps_served_gpus(struct arena *arena, const char *command, const char *visible);

#endif
