#include "claim.h"

#include "gpu_load.h"
#include "util/socket_names.h"

#include <errno.h>
#include <string.h>

/* Every retry means that another process succeeded, so no real node comes near this. */
enum { MOST_TRIES = LIST_LIMIT };

struct group_load {
    struct candidate candidate;
    struct gpu_group group;
    struct gpu_load load;
    int free_slot;
};

struct claim_attempt {
    struct claim_store *store;
    struct group_load *loads;
    int count;
    bool under_mps;
};

static void measure(const struct claim_attempt *attempt, struct group_load *entry)
{
    struct claim_store *store = attempt->store;
    entry->load = (struct gpu_load){0};
    for (int i = entry->group.count - 1; i >= 0; i--) { /* ends on the first GPU's free slot */
        const struct gpu *gpu = entry->group.gpus[i];
        gpu_load_add(&entry->load,
                     (struct gpu_use){store->count(store, gpu_identity(gpu), &entry->free_slot),
                                      store->cap ? store->cap(gpu_identity(gpu)) : 0, gpu->busy,
                                      gpu->compute_mode == COMPUTE_EXCLUSIVE},
                     attempt->under_mps);
    }
}

/* Candidates come nearest first, so ties go to the nearest. */
static struct group_load *lightest(const struct claim_attempt *attempt)
{
    struct group_load *best = &attempt->loads[0];
    for (int i = 1; i < attempt->count; i++)
        if (gpu_load_is_lighter(attempt->loads[i].load, best->load))
            best = &attempt->loads[i];
    return best;
}

static struct group_load *nearest_below(const struct claim_attempt *attempt, int limit)
{
    struct group_load *best = NULL;
    for (int i = 0; i < attempt->count; i++) {
        struct group_load *next = &attempt->loads[i];
        if (next->load.is_blocked || next->load.is_full || next->load.claims >= limit)
            continue;
        if (!best || (next->candidate.distance == best->candidate.distance &&
                      gpu_load_is_lighter(next->load, best->load)))
            best = next;
    }
    return best;
}

/* With 6 ranks on 4 GPUs, each GPU's quota is 1, and 2 GPUs may take one more. Those two spare
 * ones are claimed like slots, so that loads end even in any order of arrival. */
struct quota {
    int each, spares;
    const char *spare_name;
    bool holds_spare;
};

static struct quota fair_load(struct arena *arena, const struct claim_attempt *attempt,
                              int gpu_ranks)
{
    int held = 0, ranks = gpu_ranks > 0 ? gpu_ranks : attempt->count;
    const char *lowest = gpu_identity(attempt->loads[0].group.gpus[0]);
    for (int i = 0; i < attempt->count; i++) {
        const char *identity = gpu_identity(attempt->loads[i].group.gpus[0]);
        lowest = strcmp(identity, lowest) < 0 ? identity : lowest;
        held += attempt->loads[i].load.claims;
    }
    int total = (held / ranks + 1) * ranks; /* on top of the jobs that are here already */
    return (struct quota){total / attempt->count, total % attempt->count,
                          arena_printf(arena, SOCKET_SPARE, total, lowest), false};
}

static struct group_load *within_quota(const struct claim_attempt *attempt, struct quota *quota)
{
    struct group_load *best = nearest_below(attempt, quota->each + 1);
    if (!best || best->load.claims < quota->each)
        return best;
    while (!quota->holds_spare && quota->spares > 0)
        quota->holds_spare = attempt->store->take(attempt->store, quota->spare_name,
                                                  --quota->spares) == SLOT_TAKEN_NOW;
    return quota->holds_spare ? best : nearest_below(attempt, quota->each);
}

/* The first GPU's slot decides who gets the group. Those of the rest only show their load. */
static void take_rest(struct claim_store *store, struct gpu_group group)
{
    for (int i = 1; i < group.count; i++) {
        int slot = 0;
        store->count(store, gpu_identity(group.gpus[i]), &slot);
        while (slot < MOST_TRIES &&
               store->take(store, gpu_identity(group.gpus[i]), slot) == SLOT_IN_USE)
            slot++;
    }
}

static struct claim_attempt measure_all(struct arena *arena, struct claim_store *store,
                                        const struct gpu_groups *groups,
                                        const struct policy_choice *choice, bool under_mps)
{
    struct claim_attempt attempt = {store,
                                    arena_alloc(arena, choice->count, sizeof(struct group_load)),
                                    choice->count, under_mps};
    for (int i = 0; i < attempt.count; i++) {
        attempt.loads[i].candidate = choice->candidates[i];
        attempt.loads[i].group = groups->items[choice->candidates[i].group];
        measure(&attempt, &attempt.loads[i]);
    }
    return attempt;
}

struct claim claim_best(struct arena *arena, struct claim_store *store,
                        const struct gpu_groups *groups, const struct policy_choice *choice,
                        bool under_mps, int fallback, struct diagnostics *diagnostics)
{
    struct claim_attempt attempt = measure_all(arena, store, groups, choice, under_mps);
    struct quota quota = fair_load(arena, &attempt, choice->gpu_ranks);

    /* All contenders go for a GPU's lowest free slot, so winning it proves the count was fresh. */
    enum slot_result result = SLOT_IN_USE;
    for (int tries = 0; tries < MOST_TRIES && result == SLOT_IN_USE; tries++) {
        struct group_load *best =
            choice->policy == POLICY_NEAREST ? within_quota(&attempt, &quota) : NULL;
        best = best ? best : lightest(&attempt);
        result = store->take(store, gpu_identity(best->group.gpus[0]), best->free_slot);
        if (result == SLOT_IN_USE)
            measure(&attempt, best);
        if (result != SLOT_TAKEN_NOW)
            continue;
        take_rest(store, best->group);
        if (best->load.is_blocked)
            diagnostics_prescribe(
                diagnostics, SCOPE_RANK, "exclusive-taken",
                arena_printf(arena,
                             "every GPU is in exclusive mode and taken, so %s will "
                             "refuse this rank a context",
                             gpu_label(arena, best->group.gpus[0])),
                (struct cure){.settings = "mps = auto", .advice = "run one rank per GPU"});
        return (struct claim){best->candidate.group, best->free_slot, best->load.is_blocked};
    }
    int error = errno;
    diagnostics_prescribe(
        diagnostics, SCOPE_RANK, "claim-failed",
        arena_printf(arena, "cannot claim a GPU (%s), so loads may be uneven", strerror(error)),
        (struct cure){.settings = "policy = local-rank",
                      .advice = error == EMFILE ? "raise ulimit -n" : "allow Unix sockets"});
    return (struct claim){choice->candidates[fallback % choice->count].group,
                          fallback / choice->count, false};
}
