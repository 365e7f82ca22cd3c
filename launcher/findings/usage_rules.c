#include "usage_rules.h"

#include "cures.h"

#include <stdlib.h>

enum { LEAST_SECONDS = 60, HALF = 50, BARELY = 10 };

static int by_identity(const void *a, const void *b)
{
    return (*(const unsigned *)a > *(const unsigned *)b) -
           (*(const unsigned *)a < *(const unsigned *)b);
}

/* A rank with no `end` line may have used all that it was given. */
struct gpu_counts usage_count_gpus(struct record_list ranks)
{
    struct arena arena = {0};
    struct gpu_counts counts = {0};
    unsigned *used = NULL;
    int count = 0;
    for (size_t i = 0; i < ranks.count; i++) {
        const struct record *rank = ranks.items[i];
        const struct record_end *end = record_end_of(rank);
        for (int j = 0; j < (end ? end->use_count : rank->gpu_count); j++)
            ARENA_PUSH(&arena, used, count, end ? end->uses[j].identity : rank->gpus[j].identity);
        if (end && rank->facts & FACT_SCHEDULED && rank->node_gpus > counts.held)
            counts.held = rank->node_gpus;
    }
    if (count)
        qsort(used, count, sizeof *used, by_identity);
    for (int i = 0; i < count; i++)
        counts.used += !i || used[i] != used[i - 1];
    counts.held = counts.held > counts.used ? counts.held : counts.used;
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

static bool has_company(struct record_list ranks, const struct record *rank, unsigned identity)
{
    const struct record_end *own = record_end_of(rank);
    for (size_t i = 0; i < ranks.count; i++) {
        const struct record *peer = ranks.items[i];
        const struct record_end *end = record_end_of(peer);
        bool overlaps = !end || (end->time - end->seconds < own->time - 1 &&
                                 own->time - own->seconds < end->time - 1);
        for (int j = 0; peer != rank && overlaps && j < (end ? end->use_count : peer->gpu_count);
             j++)
            if ((end ? end->uses[j].identity : peer->gpus[j].identity) == identity)
                return true;
    }
    return false;
}

struct findings usage_judge(struct arena *arena, struct record_list ranks, bool may_add_ranks)
{
    struct findings findings = {0};
    const struct record *ended = NULL, *roomy = NULL;
    for (size_t i = 0; i < ranks.count; i++) {
        const struct record *rank = ranks.items[i];
        const struct record_end *end = record_end_of(rank);
        ended = end && !ended ? rank : ended;
        for (int j = 0; end && j < end->use_count && (!roomy || roomy->program != rank->program);
             j++) {
            if (may_add_ranks && has_room(rank, &end->uses[j]) &&
                !has_company(ranks, rank, end->uses[j].identity)) {
                roomy = rank;
                findings_add(arena, &findings,
                             (struct found){
                                 FOUND_ROOM_LEFT,
                                 cure_for(FOUND_ROOM_LEFT, rank,
                                          (struct circumstances){.facts = rank->facts,
                                                                 .fitting = end->uses[j].fitting}),
                                 rank});
            }
        }
    }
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
