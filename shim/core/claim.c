#include "claim.h"

#include <errno.h>
#include <string.h>

/* Every retry means that another process succeeded, so no real node comes near this. */
enum { MOST_TRIES = LIST_LIMIT };

struct standing {
    struct candidate candidate;
    struct group group;
    int load, free_slot;
    bool busy, blocked;
};

struct contest {
    struct board *board;
    struct standing *standings;
    int count;
    bool under_mps;
};

static void measure(const struct contest *contest, struct standing *standing)
{
    standing->load = 0;
    standing->busy = standing->blocked = false;
    for (int i = standing->group.count - 1; i >= 0; i--) { /* ends on the first GPU's free slot */
        const struct gpu *gpu = standing->group.gpus[i];
        int load = contest->board->count(contest->board, gpu_identity(gpu), &standing->free_slot);
        standing->load = load > standing->load ? load : standing->load;
        standing->busy |= gpu->busy && !load && !contest->under_mps;
        standing->blocked |=
            gpu->compute_mode == COMPUTE_EXCLUSIVE && (load || gpu->busy) && !contest->under_mps;
    }
}

static bool is_lighter(const struct standing *a, const struct standing *b)
{
    if (a->blocked != b->blocked)
        return b->blocked;
    return a->load != b->load ? a->load < b->load : !a->busy && b->busy;
}

/* Candidates come nearest first, so ties go to the nearest. */
static struct standing *lightest(const struct contest *contest)
{
    struct standing *best = &contest->standings[0];
    for (int i = 1; i < contest->count; i++)
        if (is_lighter(&contest->standings[i], best))
            best = &contest->standings[i];
    return best;
}

static struct standing *nearest_below(const struct contest *contest, int limit)
{
    struct standing *best = NULL;
    for (int i = 0; i < contest->count; i++) {
        struct standing *next = &contest->standings[i];
        if (next->blocked || next->load >= limit)
            continue;
        if (!best ||
            (next->candidate.distance == best->candidate.distance && is_lighter(next, best)))
            best = next;
    }
    return best;
}

/* With 6 ranks on 4 GPUs, each GPU's share is 1, and 2 GPUs may take one more. Those two spare
 * places are claimed like slots, so that loads end even in any order of arrival. */
struct share {
    int each, spares;
    const char *spare_name;
    bool holds_spare;
};

static struct share fair_share(struct arena *arena, const struct contest *contest, int sharers)
{
    int held = 0, ranks = sharers > 0 ? sharers : contest->count;
    const char *lowest = gpu_identity(contest->standings[0].group.gpus[0]);
    for (int i = 0; i < contest->count; i++) {
        const char *identity = gpu_identity(contest->standings[i].group.gpus[0]);
        lowest = strcmp(identity, lowest) < 0 ? identity : lowest;
        held += contest->standings[i].load;
    }
    int total = (held / ranks + 1) * ranks; /* on top of the jobs that are here already */
    return (struct share){total / contest->count, total % contest->count,
                          arena_printf(arena, "spare-of-%d/%s", total, lowest), false};
}

static struct standing *within_share(const struct contest *contest, struct share *share)
{
    struct standing *best = nearest_below(contest, share->each + 1);
    if (!best || best->load < share->each)
        return best;
    while (!share->holds_spare && share->spares > 0)
        share->holds_spare = contest->board->take(contest->board, share->spare_name,
                                                  --share->spares) == SLOT_TAKEN_NOW;
    return share->holds_spare ? best : nearest_below(contest, share->each);
}

/* The first GPU's slot decides who gets the group. Those of the rest only show their load. */
static void take_rest(struct board *board, struct group group)
{
    for (int i = 1; i < group.count; i++) {
        int slot = 0;
        board->count(board, gpu_identity(group.gpus[i]), &slot);
        while (slot < MOST_TRIES &&
               board->take(board, gpu_identity(group.gpus[i]), slot) == SLOT_IN_USE)
            slot++;
    }
}

struct claim claim_best(struct board *board, const struct scheme *scheme,
                        const struct choice *choice, bool under_mps, int fallback,
                        struct notes *notes)
{
    struct contest contest = {board,
                              arena_alloc(notes->arena, choice->count, sizeof(struct standing)),
                              choice->count, under_mps};
    for (int i = 0; i < contest.count; i++) {
        contest.standings[i].candidate = choice->candidates[i];
        contest.standings[i].group = scheme->groups[choice->candidates[i].group];
        measure(&contest, &contest.standings[i]);
    }
    struct share share = fair_share(notes->arena, &contest, choice->sharers);

    /* All contenders go for a GPU's lowest free slot, so winning it proves the count was fresh. */
    enum slot_result result = SLOT_IN_USE;
    for (int tries = 0; tries < MOST_TRIES && result == SLOT_IN_USE; tries++) {
        struct standing *best =
            choice->policy == POLICY_NEAREST ? within_share(&contest, &share) : NULL;
        best = best ? best : lightest(&contest);
        result = board->take(board, gpu_identity(best->group.gpus[0]), best->free_slot);
        if (result == SLOT_IN_USE)
            measure(&contest, best);
        if (result != SLOT_TAKEN_NOW)
            continue;
        take_rest(board, best->group);
        if (best->blocked)
            notes_add(notes, NOTE_RANK,
                      "every GPU is in exclusive mode and taken, so %s will refuse this rank a "
                      "context; run one rank per GPU, set cpu-ranks, or start MPS",
                      gpu_label(notes->arena, best->group.gpus[0]));
        return (struct claim){best->candidate.group, best->free_slot, best->blocked};
    }
    notes_add(
        notes, NOTE_RANK, "cannot claim a GPU (%s), so loads may be uneven; %s", strerror(errno),
        errno == EMFILE ? "raise ulimit -n" : "allow Unix sockets, or set policy = local-rank");
    return (struct claim){choice->candidates[fallback % choice->count].group,
                          fallback / choice->count, false};
}
