/* Chooses the cure for a finding from what a program's ranks did. Its texts are string literals.
 * Pure. */
#ifndef GPUAFFINITY_CURES_H
#define GPUAFFINITY_CURES_H

#include "finding.h"

/* What the choice depends on besides the rank itself. */
struct circumstances {
    fact_set facts; /* of any of the program's ranks on the node that has a GPU */
    bool has_rank_without_gpu, has_more_ranks_than_cpus;
    bool is_bound_by_slurm, counts_fastest_first; /* for the self-test */
};

/* For the findings that rules.h makes. */
struct cure cure_for(enum finding finding, const struct record *rank, struct circumstances node);

/* The finding with the cure that follows from this rank alone. */
struct found found_at(enum finding finding, const struct record *rank);

/* One rank shows little of a program's habits: the first is on device 0 either way. This gives each
 * record those of all the records of its program. Equal names must be the same pointer. */
void cures_share_habits(struct records records);

#endif
