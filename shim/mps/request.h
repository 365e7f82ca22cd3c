/* Asks for an MPS daemon of our own. A keeper process, `gpuaffinity helper mps`, owns it; the
 * first rank to ask starts the keeper. The daemon lives until every process that was admitted
 * has ended. */
#ifndef GPUAFFINITY_REQUEST_H
#define GPUAFFINITY_REQUEST_H

#include "daemon.h"
#include "gpu/gpu.h"

/* What a rank sends. The keeper learns its user and process id from the kernel. */
struct mps_ticket {
    unsigned long long rank; /* the same in a rank's wrapper script and its program */
    unsigned long long gpu;  /* where its context will be */
    long long room;          /* for how many ranks the daemon has there */
};

/* What the keeper sends back: the pipe directory, or else why not. */
struct mps_answer {
    char directory[128], cause[512], cure[256];
};

/* How long the keeper gives the daemon to listen, then to serve a first client, and before both
 * another daemon to leave an exclusive GPU. */
enum { MPS_LISTEN_MS = 3000, MPS_SERVE_MS = 10000, MPS_HAND_OVER_MS = 5000 };

struct mps_request {
    const char *command;       /* NULL if there is none to run the keeper */
    int pid_namespace;         /* of the keeper */
    unsigned long long launch; /* ranks with the same launch and GPUs share a daemon */
    struct gpu_group gpus;
    struct mps_ticket ticket;
};

/* The daemon's pipe directory. Fails through the diagnostics, with NULL. Loads no library, and
 * never waits without an end. */
const char *mps_request(struct arena *arena, const struct mps_request *request,
                        struct diagnostics *diagnostics);

/* The CUDA_VISIBLE_DEVICES that names these GPUs by UUID, as daemon and clients must. NULL if one
 * is not known. */
const char *mps_visible_list(struct arena *arena, struct gpu_group gpus);

/* The error for more ranks on a GPU than a daemon takes. */
void mps_fail_as_full(struct arena *arena, int room, struct diagnostics *diagnostics);

#endif
