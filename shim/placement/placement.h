/* Puts together all that one rank gets: its GPUs, the CUDA_VISIBLE_DEVICES that gives it them, and
 * its cores, memory and cards. A surveyed node and a rank go in. It changes nothing but the claim
 * store. */
#ifndef GPUAFFINITY_PLACEMENT_H
#define GPUAFFINITY_PLACEMENT_H

#include "node.h"

enum mps_state { MPS_OFF, MPS_FOUND, MPS_STARTED };

struct placement {
    struct rank rank;
    struct policy_choice choice;
    struct claim claim;
    struct gpu_group group; /* empty for a rank with no GPU */
    enum method method;     /* mask or select; none where the list is the program's own */
    struct gpu_group shown; /* the GPUs that the rank sees, by device number */
    bool keeps_numbers;     /* but for this: each has the number that it has without us */
    int *ordinals;          /* the CUDA device number of each of the group's GPUs */
    const char *visible;    /* the new CUDA_VISIBLE_DEVICES, or NULL to leave it */
    struct binding binding;
    /* core/choice.h fills these in. */
    enum mps_state mps;
    int mps_share; /* the percentage in force, or 0 */
};

/* A claim that this process holds already. */
struct held_claim {
    const char *identity; /* of its first GPU; NULL for no claim */
    int slot;
    int runs; /* that are on that GPU or about to come, with this one */
};

/* The groups that the rank may take. */
struct policy_choice placement_candidates(struct arena *arena, const struct node *node,
                                          const struct rank *rank, const struct number_set *cpus);

/* Whether processes can share a GPU that is in exclusive mode. */
bool placement_has_mps(const struct node *node);

/* `cpus` is where the launcher bound the rank, and may be empty. */
struct placement placement_decide(struct arena *arena, const struct node *node,
                                  const struct rank *rank, const struct number_set *cpus,
                                  struct claim_store *store, struct held_claim held,
                                  struct diagnostics *diagnostics);

/* For a program that has set CUDA_VISIBLE_DEVICES itself: it keeps every GPU, with no method. */
struct placement placement_of_own_list(struct arena *arena, const struct node *node,
                                       const struct rank *rank, const struct number_set *cpus,
                                       struct diagnostics *diagnostics);

/* The CPUs that the rank ends up with. Empty if nobody binds it. */
static inline struct number_set placement_cpus(const struct placement *placement,
                                               struct number_set launcher_cpus)
{
    return placement->binding.cpus.count ? placement->binding.cpus : launcher_cpus;
}

/* Whether CUDA device `ordinal` is one of the rank's own GPUs. */
bool placement_owns(const struct placement *placement, int ordinal);

/* The CUDA device number of a GPU, or UNKNOWN if the rank does not see it; and the reverse, or
 * NULL. */
int placement_device_of(const struct placement *placement, const struct gpu *gpu);
const struct gpu *placement_gpu_at(const struct placement *placement, int device);

/* The setting that decided it and where that was set, or why there is no GPU. */
const char *placement_reason(struct arena *arena, const struct node *node,
                             const struct placement *placement);

/* Fails through the diagnostics if `strict` forbids this placement. */
void placement_check_strict(struct arena *arena, const struct node *node,
                            const struct placement *placement, struct diagnostics *diagnostics);

#endif
