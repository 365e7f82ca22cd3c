/* What the queue sees of the GPUs that its callers have named: claims, shown limits and turns from
 * the node's names, and from NVML and /proc what the holders use. */
#ifndef GPUAFFINITY_QUEUE_OBSERVATION_H
#define GPUAFFINITY_QUEUE_OBSERVATION_H

#include "auto_limit.h"
#include "common/gpu_meter.h"
#include "rules.h"

struct observed_gpu {
    struct queue_gpu seen; /* first, so that its address is this one's */
    struct gpu_meter meter;
    bool has_meter;
    struct auto_limit limit;
    int others_mib;  /* in its memory when it last had no run of this queue */
    long long ticks; /* the CPU time of its holders at seen.active_ms */
};

/* Starts as {0}. */
struct observation {
    struct arena lasting, latest;
    struct queue_gpu **gpus;
    int count;
    long long work_ms;      /* when the work rates were last read */
    bool knows_process_ids; /* NVML has listed a holder */
    struct string_list names;
    struct string_list watched; /* names whose going may free a place, with nobody to tell us */
};

/* What is worth its cost. */
struct observation_needs {
    bool processes, activity;
};

static inline struct observed_gpu *observed(struct queue_gpu *gpu)
{
    return (struct observed_gpu *)gpu;
}

/* Adds the GPU if it is new. */
struct queue_gpu *observation_gpu(struct observation *observation,
                                  const struct queue_choice *choice);

/* Replaces all that was seen before. */
void observation_renew(struct observation *observation, struct observation_needs needs);

/* Adds the GPU's claims to the watched names. */
void observation_watch_claims(struct observation *observation, const struct queue_gpu *gpu);

/* Much cheaper than renewing. */
bool observation_is_outdated(const struct observation *observation);

/* The holder that the process is, or is nearest below; or NULL. */
struct holder *observation_holder_of(struct arena *arena, const struct queue_gpu *gpu, int pid);

/* Whether this process, or one below it, has a context on the GPU. */
bool observation_finds_process(struct queue_gpu *gpu, int pid);

#endif
