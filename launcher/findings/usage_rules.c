#include "usage_rules.h"

#include "cures.h"

#include <float.h>
#include <stdlib.h>

enum { LEAST_SECONDS = 60, HALF = 50, BARELY = 10 };

/* A rank's time on one GPU. With no `end` line that may be any time. */
struct visit {
    unsigned identity;
    double from, to;
    const struct record *rank;
    const struct record_use *use; /* NULL with no `end` line */
};

struct visits {
    struct visit *items;
    size_t count;
};

static int by_gpu_then_start(const void *a, const void *b)
{
    const struct visit *left = a, *right = b;
    return left->identity != right->identity
               ? (left->identity > right->identity ? 1 : -1)
               : (left->from > right->from) - (left->from < right->from);
}

/* A rank with no `end` line may have used all that it was given. */
static struct visits visits_of(struct arena *arena, struct record_list ranks)
{
    struct visits visits = {0};
    for (size_t i = 0; i < ranks.count; i++) {
        const struct record *rank = ranks.items[i];
        const struct record_end *end = record_end_of(rank);
        for (int j = 0; j < (end ? end->use_count : rank->gpu_count); j++)
            ARENA_PUSH(arena, visits.items, visits.count,
                       end ? (struct visit){end->uses[j].identity, end->time - end->seconds,
                                            end->time, rank, &end->uses[j]}
                           : (struct visit){rank->gpus[j].identity, -DBL_MAX, DBL_MAX, rank, NULL});
    }
    if (visits.count)
        qsort(visits.items, visits.count, sizeof *visits.items, by_gpu_then_start);
    return visits;
}

struct gpu_counts usage_count_gpus(struct record_list ranks)
{
    struct arena arena = {0};
    struct gpu_counts counts = {0};
    struct visits visits = visits_of(&arena, ranks);
    for (size_t i = 0; i < visits.count; i++) {
        bool is_last =
            i + 1 == visits.count || visits.items[i + 1].identity != visits.items[i].identity;
        counts.used += is_last;
        counts.unmeasured += is_last && !visits.items[i].use; /* those with a line sort last */
    }
    counts.held = counts.used;
    for (size_t i = 0; i < ranks.count; i++) {
        const struct record *rank = ranks.items[i];
        if (record_end_of(rank) && rank->facts & FACT_SCHEDULED && rank->node_gpus > counts.held)
            counts.held = rank->node_gpus;
    }
    arena_free(&arena);
    return counts;
}

/* No SM is in use while a GPU is not busy, so where only that is known it is an upper limit. */
static bool has_room(const struct record *rank, const struct record_use *use)
{
    float sms = use->sms >= 0 ? use->sms : use->busy;
    return record_end_of(rank)->seconds - use->unsampled_seconds >= LEAST_SECONDS && sms >= 0 &&
           sms < HALF && use->peak_mib >= 0 && use->fitting >= 2 &&
           use->processes <=
               (rank->facts & FACT_MPS_ON ? 2 : 1); /* MPS's server is a process too */
}

static void find_room(struct arena *arena, struct record_list ranks, struct findings *findings)
{
    struct visits visits = visits_of(arena, ranks);
    const struct visit *end = visits.items + visits.count;
    const struct record *roomy = NULL;
    double others_to = 0;
    for (const struct visit *visit = visits.items; visit < end; visit++) {
        others_to =
            visit > visits.items && visit[-1].identity == visit->identity ? others_to : -DBL_MAX;
        bool has_company = visit->from < others_to - 1 ||
                           (visit + 1 < end && visit[1].identity == visit->identity &&
                            visit[1].from < visit->to - 1);
        others_to = visit->to > others_to ? visit->to : others_to;
        if (has_company || !visit->use || (roomy && roomy->program == visit->rank->program) ||
            !has_room(visit->rank, visit->use))
            continue;
        roomy = visit->rank;
        struct circumstances node = {.facts = roomy->facts, .fitting = visit->use->fitting};
        findings_add(
            arena, findings,
            (struct found){FOUND_ROOM_LEFT, cure_for(FOUND_ROOM_LEFT, roomy, node), roomy});
    }
}

struct findings usage_judge(struct arena *arena, struct record_list ranks, bool may_add_ranks)
{
    struct findings findings = {0};
    const struct record *ended = NULL;
    for (size_t i = 0; !ended && i < ranks.count; i++)
        ended = record_end_of(ranks.items[i]) ? ranks.items[i] : NULL;
    if (may_add_ranks)
        find_room(arena, ranks, &findings);
    struct gpu_counts counts = ended ? usage_count_gpus(ranks) : (struct gpu_counts){0};
    if (counts.held > counts.used)
        findings_add(arena, &findings,
                     (struct found){FOUND_UNUSED_GPUS,
                                    cure_for(FOUND_UNUSED_GPUS, ended, (struct circumstances){0}),
                                    ended});
    return findings;
}

enum finding usage_judge_load(struct records launch, struct rank_use *busiest)
{
    float least = 100;
    *busiest = (struct rank_use){0};
    for (const struct record *rank = launch.items; rank < launch.items + launch.count; rank++) {
        const struct record_end *end = record_end_of(rank);
        for (int i = 0; end && i < end->use_count; i++) {
            const struct record_use *use = &end->uses[i];
            if (use->busy < 0 || end->seconds - use->unsampled_seconds < LEAST_SECONDS)
                continue;
            least = use->busy < least ? use->busy : least;
            if (!busiest->use || use->busy > busiest->use->busy)
                *busiest = (struct rank_use){rank, use};
        }
    }
    if (!busiest->use)
        return FINDING_COUNT;
    if (busiest->use->busy < BARELY)
        return FOUND_BARELY_USED;
    /* Separate runs do not wait for each other. */
    return 2 * least < busiest->use->busy && !(launch.items->facts & FACT_ALONE) ? FOUND_UNEVEN
                                                                                 : FINDING_COUNT;
}
