/* The one function that decides what a rank gets: its GPUs, method, MPS, cores, threads and cards.
 * The library, `run`, `plan` and `doctor` differ only in what they hand it. */
#ifndef GPUAFFINITY_CHOICE_H
#define GPUAFFINITY_CHOICE_H

#include "placement/placement.h"
#include "rank/inherited_state.h"

struct choice_input {
    const struct node *node; /* surveyed */
    const struct rank *rank;
    struct number_set cpus; /* where the launcher bound it; may be empty */
    const char *list;       /* the CUDA_VISIBLE_DEVICES of the survey */
    bool has_own_list;      /* which the program has set itself */
    /* It tells our variables from the user's. NULL if all are the user's. */
    const struct inherited_state *inherited;
    struct claim_store *store;
    struct held_claim held;
    /* Gets the rank an MPS daemon, or fails. With NULL, one is taken to start. */
    bool (*start_daemon)(void *data, const struct placement *placement, int most_clients,
                         struct diagnostics *failure);
    void *data;
    /* For a caller that decides many ranks: a 0 for each of the node's groups at first, or NULL. */
    int *sharer_counts;
};

/* Reads the environment, and acts only through `store` and `start_daemon`. It loads no library.
 * A setting that has no effect leaves a note "KEY is skipped: WHY". */
struct placement choice_make(struct arena *arena, const struct choice_input *input,
                             struct diagnostics *diagnostics);

/* The warning that there is no daemon because of `failure`, which is then freed. */
void choice_warn_of_mps(struct arena *arena, const struct settings *settings,
                        struct diagnostics *failure, struct diagnostics *diagnostics);

/* The failure for a program that replaces the list which a daemon of ours would serve. */
void choice_fail_for_own_list(struct diagnostics *failure);

#endif
