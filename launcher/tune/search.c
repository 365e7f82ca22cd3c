#include "search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* As parts of a cost. */
#define MARGIN 0.03
#define LEAST_GAIN 0.01    /* of a change, for it to be tried along with others */
#define HOPELESS 0.5       /* more than the further changes can make up together */
#define GUESSED_NOISE 0.02 /* a trial's deviation, until repeats tell better */

enum {
    DEVIATIONS_TO_WIN = 3, /* a dozen ways each have a chance to lead by luck */
    DEVIATIONS_TO_LOSE = 2,
    LEADERS = 2
};

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_of(const double *values, int count)
{
    double sorted[SEARCH_MOST_TRIALS * SEARCH_MOST_TRIALS];
    qsort(memcpy(sorted, values, count * sizeof *values), count, sizeof *values, by_value);
    return count ? (sorted[(count - 1) / 2] + sorted[count / 2]) / 2 : 0;
}

/* The very first trial may have had to fill caches, which must not count against its way. */
static bool has_cold_start(const struct search *search, const struct way_result *result)
{
    bool is_cold = result == search->results && result->count > 1;
    for (int i = 1; i < result->count; i++)
        is_cold &= result->costs[0] - result->costs[i] > MARGIN * fabs(result->costs[i]);
    return is_cold;
}

struct estimate search_estimate(const struct search *search, const struct way_result *result)
{
    int first = has_cold_start(search, result), count = result->count - first, pairs = 0;
    const double *costs = result->costs + first;
    double differences[SEARCH_MOST_TRIALS * SEARCH_MOST_TRIALS];
    for (int i = 1; i < count; i++)
        for (int j = 0; j < i; j++)
            differences[pairs++] = fabs(costs[i] - costs[j]);
    return (struct estimate){median_of(costs, count), median_of(result->seconds + first, count),
                             median_of(differences, pairs), count};
}

static bool is_good(const struct way_result *result)
{
    return result && result->count && !result->failed_trial;
}

static double cost_of(const struct search *search, const struct way_result *result)
{
    return search_estimate(search, result).cost;
}

static bool leads_by(const struct search *search, const struct way_result *result,
                     const struct way_result *other, double part)
{
    double cost = cost_of(search, result);
    return is_good(result) && cost_of(search, other) - cost > part * fabs(cost);
}

/* Orders like strcmp: fewer changes are simpler, and then fewer ranks. */
static int by_simplicity(struct way a, struct way b)
{
    int order = __builtin_popcount(a.changes) - __builtin_popcount(b.changes);
    return order ? order : a.ranks - b.ranks;
}

/* The square of a trial's relative deviation, from the repeats of all ways. */
static double variance_of(const struct search *search)
{
    double sum = GUESSED_NOISE * GUESSED_NOISE;
    int repeats = 1;
    for (int i = 0; i < search->result_count; i++) {
        struct estimate estimate = search_estimate(search, &search->results[i]);
        if (estimate.count < 2 || estimate.cost == 0)
            continue;
        double spread = estimate.spread / estimate.cost;
        sum += (estimate.count - 1) * spread * spread;
        repeats += estimate.count - 1;
    }
    return sum / repeats;
}

/* Whether a gap between two ways is more than so many deviations of what noise makes. */
static bool passes_noise(const struct search *search, double gap, int deviations, struct estimate a,
                         struct estimate b)
{
    double variance = variance_of(search) * (1.0 / a.count + 1.0 / b.count) * b.cost * b.cost;
    return gap > 0 && gap * gap > deviations * deviations * variance;
}

static bool is_beaten(const struct search *search, const struct way_result *result)
{
    struct estimate own = search_estimate(search, result);
    for (int i = 0; i < search->result_count; i++) {
        struct estimate other = search_estimate(search, &search->results[i]);
        if (leads_by(search, &search->results[i], result, MARGIN) &&
            own.cost - other.cost > other.spread &&
            passes_noise(search, own.cost - other.cost, DEVIATIONS_TO_WIN, own, other))
            return true;
    }
    return false;
}

const struct way_result *search_winner(const struct search *search)
{
    const struct way_result *winner = NULL;
    for (int i = 0; i < search->result_count; i++) {
        const struct way_result *result = &search->results[i];
        int order = winner ? by_simplicity(result->way, winner->way) : -1;
        if (is_good(result) && order <= 0 && !is_beaten(search, result) &&
            (order < 0 || cost_of(search, result) < cost_of(search, winner)))
            winner = result;
    }
    return winner;
}

const struct way_result *search_fastest(const struct search *search)
{
    const struct way_result *fastest = NULL;
    for (int i = 0; i < search->result_count; i++)
        if (is_good(&search->results[i]) &&
            (!fastest || leads_by(search, &search->results[i], fastest, 0)))
            fastest = &search->results[i];
    return fastest;
}

static struct way_result *find(const struct search *search, struct way way)
{
    for (int i = 0; i < search->result_count; i++)
        if (search->results[i].way.ranks == way.ranks &&
            search->results[i].way.changes == way.changes)
            return &search->results[i];
    return NULL;
}

struct way_result *search_result_for(struct arena *arena, struct search *search, struct way way)
{
    if (!find(search, way))
        ARENA_PUSH(arena, search->results, search->result_count, (struct way_result){.way = way});
    return find(search, way);
}

static bool is_leader(const struct search *search, const struct way_result *result)
{
    int ahead = 0;
    for (int i = 0; i < search->result_count; i++)
        ahead += leads_by(search, &search->results[i], result, 0);
    return ahead < LEADERS;
}

/* Whether noise alone may have kept the rival from winning. A simpler one wins within the margin,
 * and any other must pass it. */
static bool is_undecided(const struct search *search, const struct way_result *rival,
                         const struct way_result *winner)
{
    struct estimate own = search_estimate(search, rival), best = search_estimate(search, winner);
    bool is_simpler = by_simplicity(rival->way, winner->way) < 0;
    double behind = own.cost - best.cost - (is_simpler ? MARGIN : -MARGIN) * fabs(best.cost);
    return (is_simpler || is_leader(search, rival)) &&
           !passes_noise(search, behind, DEVIATIONS_TO_LOSE, own, best);
}

/* Of the two, the one whose turn it is. */
static const struct way_result *less_tried(const struct way_result *a, const struct way_result *b)
{
    return b->count < SEARCH_MOST_TRIALS && (!a || b->count < a->count) ? b : a;
}

static const struct way_result *due_for_repeat(const struct search *search)
{
    const struct way_result *winner = search_winner(search), *due = NULL;
    for (int i = 0; winner && i < search->result_count; i++) {
        const struct way_result *result = &search->results[i];
        if (!is_good(result))
            continue;
        if ((result == winner || i == 0) && search_estimate(search, result).count < 2)
            due = less_tried(due, result);
        if (result != winner && is_undecided(search, result, winner))
            due = less_tried(less_tried(due, winner), result);
    }
    return due;
}

/* `base` with those of the further changes that do something there. */
static struct way refined(const struct search *search, struct way base, unsigned changes)
{
    const struct rank_count *count = search->counts;
    while (count->ranks != base.ranks)
        count++;
    base.changes |= changes & ~CHANGE_MPS & count->effective[base.changes & CHANGE_MPS];
    return base;
}

static bool offer(const struct search *search, struct way way, struct way *next)
{
    *next = way;
    return !find(search, way);
}

static bool offer_ranks_and_mps(const struct search *search, struct way *next)
{
    for (const struct rank_count *count = search->counts; count < search->counts + search->count;
         count++)
        if (offer(search, (struct way){count->ranks, 0}, next) ||
            offer(search, (struct way){count->ranks, count->effective[0] & CHANGE_MPS}, next))
            return true;
    return false;
}

static bool offer_repeat(const struct search *search, struct way *next)
{
    const struct way_result *due = due_for_repeat(search);
    if (due)
        *next = due->way;
    return due;
}

static struct way unrefined(struct way way)
{
    return (struct way){way.ranks, way.changes & CHANGE_MPS};
}

/* The way on which a further change is tried: the fastest that it does something to, unless that is
 * hopeless. It stays once it is chosen. NULL if there is none. */
static const struct way_result *base_for(const struct search *search, enum change change)
{
    const struct way_result *base = NULL;
    for (int i = 0; i < search->result_count; i++) {
        const struct way_result *result = &search->results[i];
        if ((result->way.changes & ~CHANGE_MPS) == change)
            return find(search, unrefined(result->way));
        if (is_good(result) && !(result->way.changes & ~CHANGE_MPS) &&
            refined(search, result->way, change).changes & change &&
            (!base || cost_of(search, result) < cost_of(search, base)))
            base = result;
    }
    return base && !leads_by(search, search_winner(search), base, HOPELESS) ? base : NULL;
}

/* Each further change alone, and then together those that gained. */
static bool offer_refinement(const struct search *search, struct way *next)
{
    unsigned gaining = 0;
    for (enum change change = CHANGE_BLOCK; change <= CHANGE_LAST; change <<= 1) {
        const struct way_result *base = base_for(search, change);
        if (base && offer(search, refined(search, base->way, change), next))
            return true;
        gaining |= base && leads_by(search, find(search, *next), base, LEAST_GAIN) ? change : 0;
    }
    for (enum change change = CHANGE_BLOCK; change <= CHANGE_LAST; change <<= 1)
        if (gaining & change &&
            offer(search, refined(search, base_for(search, change)->way, gaining), next))
            return true;
    return false;
}

/* A base may have led by noise, so a simpler way may gain as much from the winner's changes. */
static bool offer_simpler(const struct search *search, struct way *next)
{
    struct search first_ways = *search;
    for (int i = search->result_count - 1; i >= 0; i--)
        if (search->results[i].way.changes & ~CHANGE_MPS)
            first_ways.result_count = i;
    const struct way_result *base = search_winner(&first_ways);
    return base &&
           offer(search, refined(search, base->way, search_winner(search)->way.changes), next);
}

bool search_next(const struct search *search, struct way *next)
{
    return offer_ranks_and_mps(search, next) || offer_refinement(search, next) ||
           offer_repeat(search, next) || offer_simpler(search, next);
}
