/* The kinds of finding, and one finding with its cure. */
#ifndef GPUAFFINITY_FINDING_H
#define GPUAFFINITY_FINDING_H

#include "record.h"
#include "util/cure.h"

/* Worst first. tests/launch/test_cures.py must prove the cure of each. */
enum finding {
    FOUND_FAILED,
    FOUND_IDLE_GPUS,
    FOUND_HIDDEN_GPUS,
    FOUND_UNUSED_GPUS,
    FOUND_MOVED,
    FOUND_STRAY_CONTEXT,
    FOUND_NO_CONTEXT,
    FOUND_SHARED_WITHOUT_MPS,
    FOUND_UNEVEN,
    FOUND_BARELY_USED,
    FOUND_ROOM_LEFT,
    FOUND_BUSY_GPU,
    FOUND_SHARED_CORES,
    FOUND_CROWDED_THREADS,
    FOUND_FAR,
    FOUND_MISSING_RANKS,
    /* Of the self-test. */
    FOUND_WRONG_BYTES,
    FOUND_RANK_FAILED,
    FOUND_WRONG_GPU,
    FOUND_NO_IPC,
    FOUND_SLOW_LINK,
    FINDING_COUNT
};

struct finding_row {
    const char *code, *meaning;
};
extern const struct finding_row finding_table[FINDING_COUNT];

struct found {
    enum finding finding;
    struct cure cure;
    const struct record *rank; /* one that shows it, which says where the cure goes */
};

/* Starts as {0}. */
struct findings {
    struct found *items;
    int count;
};

/* Orders like strcmp, worst first. Equal ones have the same program and cure. */
int found_compare(const struct found *a, const struct found *b);

/* Keeps the list in that order, and each finding once. Returns its position. */
int findings_add(struct arena *arena, struct findings *findings, struct found found);

#endif
