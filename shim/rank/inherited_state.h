/* What a rank keeps in the variable GPUAFFINITY_STATE: who it is, which GPU it got, and what the
 * variables held before. Its children, the ranks of a launcher inside it, and the library after
 * `run` read it. It is a list of key=value fields. Damaged text decodes as no state. */
#ifndef GPUAFFINITY_INHERITED_STATE_H
#define GPUAFFINITY_INHERITED_STATE_H

#include "config/config.h"
#include "job.h"
#include "util/procfs.h"

/* Variables that are set only if the user has not. */
enum default_variable {
    DEFAULT_UCX,
    DEFAULT_CRAY,
    DEFAULT_ORDER,
    DEFAULT_MPS,
    DEFAULT_SHARE,
    DEFAULT_THREADS,
    DEFAULT_PLACES,
    DEFAULT_BIND,
    DEFAULT_COUNT
};
const char *default_variable_name(enum default_variable variable);

/* How a process sees its GPUs, which is all that the hooks need to keep it on them. */
struct device_view {
    int gpu_count;  /* 0 for none */
    int ordinal;    /* the CUDA device number of the first */
    int selects;    /* whether the method is select */
    int fold_below; /* under a mask, the device numbers that were valid before it */
    int fair_load;  /* of ranks for one GPU; 0 where moving device 0 needs no proof */
    int fold_local; /* the local rank of one that someone else gave a single GPU, or else 0 */
};

/* Strings may be NULL, for unset. */
struct inherited_state {
    const char *host;
    struct process_id writer;
    int session; /* the writer's */
    /* With these the library finds the helpers that `run` has started, even from a container. */
    int helper_namespace;
    const char *launch_key;
    struct scheduler_job job;
    int by_run;
    const char *program; /* the name that [program] matched */
    const char *launcher;
    int local, world;
    const char *original, *written; /* CUDA_VISIBLE_DEVICES before and after */
    int hides_gpus;                 /* `written` leaves out some of the original's */
    struct device_view view;
    struct {
        int index;
        const char *pci, *uuid;
    } gpu;               /* the first, for the self-test to compare with */
    const char *claimed; /* the identity of the GPU that `run` holds a claim on */
    int slot;
    int waited_ms;  /* for that claim; UNKNOWN where there was no cap to wait for */
    int opens_pool; /* see pool.h */
    const char *cpus, *launcher_cpus; /* after and before */
    const char *defaults[DEFAULT_COUNT];
    const char *warned; /* the diagnostic_mark of each warning, with spaces between */
    int reported;       /* `run` has written the rank's report, or holds it back */
};

const char *inherited_state_encode(struct arena *arena, struct inherited_state state);

/* False, with an all-zero state, for NULL or anything that inherited_state_encode did not write. */
bool inherited_state_decode(struct arena *arena, const char *text, struct inherited_state *state);

#endif
