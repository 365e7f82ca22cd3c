/* Judges one node of one launch from its ranks' last lines: how its GPUs are loaded, what is
 * wrong, and what cures that. Pure. */
#ifndef GPUAFFINITY_FINDINGS_H
#define GPUAFFINITY_FINDINGS_H

#include "record.h"
#include "util/arena.h"

/* Worst first. */
enum finding {
    FOUND_IDLE_GPUS,
    FOUND_MOVED,
    FOUND_NO_CONTEXT,
    FOUND_SHARED_WITHOUT_MPS,
    FOUND_SHARED_CORES,
    FOUND_FAR,
    FOUND_MISSING_RANKS,
    FINDING_COUNT
};

struct finding_row {
    const char *code, *meaning;
};
extern const struct finding_row finding_table[FINDING_COUNT];

struct gpu_tally {
    struct record_gpu gpu;
    int ranks, ranks_without_mps;
};

struct verdict {
    struct gpu_tally *used; /* by index */
    int used_count, idle_count;
    unsigned facts;                   /* of any rank that has a GPU */
    const char *cures[FINDING_COUNT]; /* string literals; NULL for what was not found */
};

struct verdict findings_judge(struct arena *arena, struct records node);

/* For ranks that never reported, which only the whole job can tell. */
#define MISSING_RANKS_CURE "gpuaffinity run mpirun ..."

#endif
