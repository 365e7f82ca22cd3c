/* The variable through which a rank tells its children, the ranks of a launcher inside it, and the
 * library after `run`, what was chosen and what was there before. */
#ifndef GPUAFFINITY_MARKER_H
#define GPUAFFINITY_MARKER_H

#include "rank.h"

#define MARKER_VARIABLE "GPUAFFINITY_STATE"

/* Variables that are set only if the user has not. */
enum courtesy { COURTESY_UCX, COURTESY_CRAY, COURTESY_ACC, COURTESY_OMP, COURTESY_COUNT };
const char *courtesy_variable(enum courtesy courtesy);

/* What a process needs to keep to its GPU. */
struct stance {
    int gpu_count;  /* 0 for none */
    int ordinal;    /* the CUDA device number of the first */
    int selects;    /* whether the method is select */
    int fold_below; /* under a mask, the device numbers that were valid before it */
};

/* Strings may be NULL, for unset. */
struct marker {
    const char *host;
    int pid, by_run;
    const char *launcher;
    int local, world;
    const char *original, *written; /* CUDA_VISIBLE_DEVICES before and after */
    struct stance stance;
    const char *claimed; /* the identity of the GPU that `run` holds a claim on */
    int slot;
    const char *cpus;
    const char *courtesies[COURTESY_COUNT];
    int warned;   /* a digest of the warnings that were printed */
    int reported; /* enum reported */
};

enum reported { REPORTED_NOT, REPORTED_BY_RUN, REPORTED_IF_NOBODY_DOES };

/* Who this process is to the one that left the marker. */
enum kinship {
    KIN_NONE,      /* no marker, or one from another host */
    KIN_CHILD,     /* a child of a rank that has chosen */
    KIN_AFTER_RUN, /* the program that per-rank `run` started, or one behind a wrapper script */
    KIN_NESTED,    /* a rank of a launcher inside that rank */
};

const char *marker_encode(struct arena *arena, struct marker marker);

/* False, with an all-zero marker, for NULL or anything that marker_encode did not write. */
bool marker_decode(struct arena *arena, const char *text, struct marker *marker);

enum kinship marker_kinship(struct arena *arena, const struct marker *marker, const char *host,
                            const struct rank *rank);

/* Equality for strings that may be NULL. */
bool marker_same(const char *a, const char *b);

/* The name on the node's board where `run` waits to hear that the library will report. */
const char *marker_report_name(struct arena *arena, int pid);

#endif
