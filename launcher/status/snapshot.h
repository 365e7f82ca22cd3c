/* This node's GPUs and their processes at one moment, from NVML and /proc. What cannot be read is
 * NULL or negative. */
#ifndef GPUAFFINITY_SNAPSHOT_H
#define GPUAFFINITY_SNAPSHOT_H

#include "common/gpu_meter.h"
#include "placement/node.h"
#include "queues.h"
#include "rank/inherited_state.h"

struct seen_process {
    int pid; /* as NVML counts it */
    const char *program, *job;
    double age_seconds;
    /* The rest is known only of one's own processes. */
    struct rank rank;
    const struct node *node; /* as a rank finds it; NULL for others, or if its settings are bad */
    const char *visible;     /* its CUDA_VISIBLE_DEVICES */
    bool has_mps;
    struct inherited_state state; /* all zero if it runs without gpuaffinity */
};

struct seen_context {
    const struct seen_process *process; /* one for all of a process's contexts */
    int memory_mib;
};

struct seen_gpu {
    const struct gpu *gpu;
    double busy, sms;
    int used_mib, memory_mib;
    struct seen_context *contexts;
    int count;
    bool is_unlisted; /* NVML refuses the list of its processes */
};

struct snapshot {
    const char *host;
    struct seen_gpu *gpus;
    const struct seen_process **processes;
    int count, process_count;
    struct seen_queues queues;
};

/* Activity is the mean since the meters, one for each GPU, were last read. */
struct snapshot snapshot_take(struct arena *arena, const struct gpu_list *gpus,
                              struct gpu_meter *meters, const char *library_directory);

#endif
