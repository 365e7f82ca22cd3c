/* `gpu-memory = auto`: what a run is promised, and what becomes of an allocation that has failed.
 * Pure, with the clock passed in. */
#ifndef GPUAFFINITY_QUEUE_AUTO_MEMORY_H
#define GPUAFFINITY_QUEUE_AUTO_MEMORY_H

#include "rules.h"

/* Both start as {0}. */
struct ensemble_memory {
    int peak_mib;
    bool is_known;
};
struct run_memory {
    int steady_mib;
    long long since_ms; /* when it last grew past that */
};

struct memory_reading {
    int used_mib, gpu_mib; /* of the run, and all that its GPU has */
    bool is_at_work;       /* the run itself, as far as that can be told */
};

void auto_memory_note(struct ensemble_memory *ensemble, struct run_memory *run,
                      struct memory_reading reading, long long now_ms);
void auto_memory_note_end(struct ensemble_memory *ensemble, const struct run_memory *run);

/* 0 while the ensemble's size is not known. */
int auto_memory_promise(const struct ensemble_memory *ensemble);
int auto_memory_with_margin(long long mib);

enum allocation_outcome { ALLOCATION_WAITS, ALLOCATION_RETRIES, ALLOCATION_FAILS };

struct allocation {
    int mib;                     /* 0 if it is not known */
    long long run_ms;            /* when its run began */
    bool is_repeat;              /* it has been tried again already */
    const struct holder *holder; /* its run on the GPU, or NULL */
    const struct holder *runner; /* which may be waiting for it, or NULL */
    long long lowest_free_mib;   /* since it asked; LLONG_MAX at first */
    enum allocation_outcome outcome;
};

/* For all that wait on one GPU. Sorts them, and sets their outcomes. */
void auto_memory_judge(struct allocation **waiting, int count, const struct queue_gpu *gpu,
                       long long now_ms);

#endif
