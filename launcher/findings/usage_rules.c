#include "usage_rules.h"

#include "cures.h"
#include "intervals.h"

#include <float.h>

enum { LEAST_SECONDS = 60, HALF = 50, BARELY = 10 };

/* No SM is in use while a GPU is not busy, so where only that is known it is an upper limit. */
static bool has_room(const struct record *rank, const struct record_use *use)
{
    float sms = use->sms >= 0 ? use->sms : use->busy;
    return record_end_of(rank)->seconds - use->unsampled_seconds >= LEAST_SECONDS && sms >= 0 &&
           sms < HALF && use->peak_mib >= 0 && use->fitting >= 2 &&
           use->processes <=
               (rank->facts & FACT_MPS_ON ? 2 : 1); /* MPS's server is a process too */
}

/* Only their times tell whether separate runs shared a GPU, or had it one after another. */
static bool takes_turns(const struct interval *interval, double others_to)
{
    return interval->use && interval->from < others_to - 1 && interval->from < interval->to - 1 &&
           (interval->rank->facts & (FACT_ALONE | FACT_MPS_OFF | FACT_KEEPS_MPS)) ==
               (FACT_ALONE | FACT_MPS_OFF);
}

/* Runs that nobody places all take the first GPU. */
static bool crowds(const struct interval *interval, double others_to, int used_gpus)
{
    return interval->use && interval->from < others_to && interval->rank->node_gpus > used_gpus &&
           (interval->rank->facts & (FACT_RUN | FACT_OBSERVED)) == (FACT_RUN | FACT_OBSERVED);
}

static void judge_gpu(struct arena *arena, struct intervals intervals, int used_gpus,
                      bool may_add_ranks, struct findings *findings)
{
    const struct interval *end = intervals.items + intervals.count;
    const struct record *roomy = NULL, *crowded = NULL;
    double others_to = -DBL_MAX, ended_to = -DBL_MAX;
    for (const struct interval *interval = intervals.items; interval < end; interval++) {
        const struct record *rank = interval->rank;
        bool has_company = interval->from < others_to - 1 ||
                           (interval + 1 < end && interval[1].from < interval->to - 1);
        if (crowds(interval, ended_to, used_gpus))
            findings_add(arena, findings, found_at(FOUND_IDLE_GPUS, rank));
        if (takes_turns(interval, ended_to) && !(crowded && crowded->program == rank->program))
            findings_add(arena, findings, found_at(FOUND_SHARED_WITHOUT_MPS, crowded = rank));
        if (may_add_ranks && !has_company && interval->use &&
            !(roomy && roomy->program == rank->program) && has_room(rank, interval->use))
            findings_add(arena, findings, found_at(FOUND_ROOM_LEFT, roomy = rank));
        others_to = interval->to > others_to ? interval->to : others_to;
        ended_to = interval->use && interval->to > ended_to ? interval->to : ended_to;
    }
}

struct findings usage_judge(struct arena *arena, struct record_list ranks,
                            struct intervals intervals, bool may_add_ranks)
{
    struct findings findings = {0};
    int used = 0;
    for (struct intervals rest = intervals; rest.count; used++)
        intervals_next_gpu(&rest);
    for (struct intervals rest = intervals; rest.count;)
        judge_gpu(arena, intervals_next_gpu(&rest), used, may_add_ranks, &findings);

    /* A GPU that this job left out may have served another. */
    const struct record *holder = NULL;
    double unused_seconds = 0;
    fact_set facts = 0;
    for (size_t i = 0; i < ranks.count; i++) {
        const struct record *rank = ranks.items[i];
        if (!record_end_of(rank))
            continue;
        facts |= rank->facts;
        unused_seconds += record_end_of(rank)->gpu_seconds[SECONDS_UNUSED];
        holder = !holder && rank->node_gpus > used ? rank : holder;
    }
    struct extent extent = intervals_extent(ranks);
    /* rules.h has a better cure for a rank that never worked. */
    if (holder && !(facts & FACT_NEVER_WORKED) && 2 * unused_seconds > extent.to - extent.from)
        findings_add(arena, &findings, found_at(FOUND_UNUSED_GPUS, holder));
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

enum work_seen usage_judge_work(struct intervals intervals)
{
    enum work_seen least = intervals.count ? WORK_SEEN : WORK_NOT_SEEN;
    while (intervals.count) {
        struct intervals on_gpu = intervals_next_gpu(&intervals);
        enum work_seen most = WORK_NOT_SEEN;
        for (const struct interval *interval = on_gpu.items; interval < on_gpu.items + on_gpu.count;
             interval++) {
            float busy = interval->use ? interval->use->busy : -1;
            bool is_short = interval->to - interval->from < LEAST_SECONDS;
            enum work_seen seen = busy >= (is_short ? BARELY : 1) ? WORK_SEEN
                                  : is_short && busy >= 0         ? WORK_TOO_SHORT
                                                                  : WORK_NOT_SEEN;
            most = seen > most ? seen : most;
        }
        least = most < least ? most : least;
    }
    return least;
}
