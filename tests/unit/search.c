/* The search of `tune`, on made-up jobs whose true times are known. */
#include "unit.h"

#include "tune/search.h"

#include <math.h>

enum { RANK_COUNTS = 4, CHANGE_SETS = 2 * CHANGE_LAST, WAYS = 34, JOBS = 1000 };

/* As on a node of four GPUs. */
static const struct rank_count counts[RANK_COUNTS] = {
    {4, {CHANGE_NEAR}},
    {8, {CHANGE_MPS | CHANGE_BLOCK | CHANGE_NEAR, CHANGE_BLOCK | CHANGE_NEAR}},
    {16, {CHANGE_MPS | CHANGE_BLOCK | CHANGE_NEAR, CHANGE_BLOCK | CHANGE_SHARE | CHANGE_NEAR}},
    {32, {CHANGE_MPS | CHANGE_BLOCK | CHANGE_NEAR, CHANGE_BLOCK | CHANGE_SHARE | CHANGE_NEAR}},
};

struct job {
    double seconds[RANK_COUNTS][CHANGE_SETS]; /* 0 for a way that fails */
    double noise;                             /* a trial's relative deviation */
    double cold_start;                        /* what the first trial takes more, as a part */
    bool prints_speed;
};

struct outcome {
    struct search search;
    const struct way_result *winner;
    int trials;
};

static double uniform(double from, double to)
{
    return from + (to - from) * unit_random(10000) / 9999;
}

static double normal(void)
{
    double sum = 0;
    for (int i = 0; i < 12; i++)
        sum += uniform(-0.5, 0.5);
    return sum;
}

static int position_of(struct way way)
{
    return __builtin_ctz(way.ranks / counts->ranks);
}

static bool is_effective(struct way way)
{
    const unsigned *effective = counts[position_of(way)].effective;
    return !(way.changes & ~((effective[0] & CHANGE_MPS) | effective[way.changes & CHANGE_MPS]));
}

static struct outcome tune(const struct job *job)
{
    struct outcome outcome = {{counts, .count = RANK_COUNTS}, .trials = 0};
    for (struct way way; search_next(&outcome.search, &way);) {
        struct way_result *result = search_result_for(arena, &outcome.search, way);
        if (!is_effective(way) || result->failed_trial || result->count == SEARCH_MOST_TRIALS)
            ck_abort_msg("%d ranks with changes %u should not be tried", way.ranks, way.changes);
        double seconds = job->seconds[position_of(way)][way.changes] *
                         (1 + job->noise * normal() + (outcome.trials++ ? 0 : job->cold_start));
        if (seconds > 0)
            result->costs[result->count++] = job->prints_speed ? -1 / seconds : seconds;
        else
            result->failed_trial = outcome.trials;
    }
    outcome.winner = search_winner(&outcome.search);
    return outcome;
}

static struct job flat_job(void)
{
    struct job job = {0};
    for (int i = 0; i < RANK_COUNTS * CHANGE_SETS; i++)
        job.seconds[i / CHANGE_SETS][i % CHANGE_SETS] = 100;
    return job;
}

static void add_noise(struct job *job)
{
    job->noise = uniform(0.002, 0.03);
    job->cold_start = unit_random(2) ? uniform(0, 1) : 0;
    job->prints_speed = unit_random(2);
}

/* More ranks gain less and less, taking turns on a GPU costs more and more, and each further change
 * has an effect of its own, which is often none. */
static struct job random_job(void)
{
    struct job job = {0};
    double with_mps = 100, step = uniform(0.55, 1.3), turns = uniform(0.97, 2), without_mps = 1,
           effects[CHANGE_SETS] = {0};
    for (unsigned change = CHANGE_BLOCK; change <= CHANGE_LAST; change <<= 1)
        effects[change] = unit_random(2) ? 1 : uniform(0.8, 1.2);
    for (int i = 0; i < RANK_COUNTS; i++) {
        for (unsigned changes = 0; changes < CHANGE_SETS; changes++) {
            job.seconds[i][changes] = with_mps * (changes & CHANGE_MPS ? 1 : without_mps);
            for (unsigned change = CHANGE_BLOCK; change <= CHANGE_LAST; change <<= 1)
                job.seconds[i][changes] *= changes & change ? effects[change] : 1;
        }
        with_mps *= step;
        without_mps *= turns;
        step *= uniform(1, 1.4);
    }
    add_noise(&job);
    return job;
}

static double best_of(const struct job *job)
{
    double best = INFINITY;
    for (int i = 0; i < RANK_COUNTS; i++)
        for (unsigned changes = 0; changes < CHANGE_SETS; changes++)
            if (is_effective((struct way){counts[i].ranks, changes}) &&
                job->seconds[i][changes] < best)
                best = job->seconds[i][changes];
    return best;
}

static bool is_plain(const struct way_result *result)
{
    return result->way.ranks == counts->ranks && !result->way.changes;
}

UNIT_EACH(the_choice_is_within_5_percent_of_the_best_in_19_of_20, 3)
{
    int good = 0, trials = 0;
    unit_seed(_i + 1);
    for (int i = 0; i < JOBS; i++) {
        struct job job = random_job();
        struct outcome outcome = tune(&job);
        struct way way = outcome.winner->way;
        good += job.seconds[position_of(way)][way.changes] <= 1.05 * best_of(&job);
        trials += outcome.trials;
    }
    ck_assert_int_ge(good, JOBS * 19 / 20);
    ck_assert_int_le(trials, JOBS * WAYS / 2);
}

/* With 0 to 5% of noise. */
UNIT_EACH(a_job_that_no_setting_helps_keeps_its_plain_line, 6)
{
    int plain = 0;
    unit_seed(_i + 1);
    for (int i = 0; i < JOBS; i++) {
        struct job job = flat_job();
        add_noise(&job);
        job.noise = 0.01 * _i;
        plain += is_plain(tune(&job).winner);
    }
    ck_assert_int_ge(plain, _i ? JOBS * 97 / 100 : JOBS);
}

UNIT(a_way_that_fails_never_wins)
{
    unit_seed(1);
    for (int i = 0; i < JOBS; i++) {
        struct job job = random_job();
        bool all_fail = true;
        for (int way = 0; way < RANK_COUNTS * CHANGE_SETS; way++)
            job.seconds[way / CHANGE_SETS][way % CHANGE_SETS] *= unit_random(3) == 0;
        for (int count = 0; count < RANK_COUNTS; count++)
            all_fail &= job.seconds[count][0] == 0 &&
                        job.seconds[count][counts[count].effective[0] & CHANGE_MPS] == 0;
        const struct way_result *winner = tune(&job).winner;
        ck_assert(all_fail ? !winner
                           : job.seconds[position_of(winner->way)][winner->way.changes] > 0);
    }
}

UNIT(a_gain_that_any_way_has_brings_no_other_change_along)
{
    struct job job = flat_job();
    for (int way = 0; way < RANK_COUNTS * CHANGE_SETS; way++)
        job.seconds[way / CHANGE_SETS][way % CHANGE_SETS] *=
            (way & CHANGE_NEAR ? 0.8 : 1) * (way & CHANGE_MPS ? 0.995 : 1);
    struct way way = tune(&job).winner->way;
    ck_assert_int_eq(way.ranks, counts->ranks);
    ck_assert_uint_eq(way.changes, CHANGE_NEAR);
}

static const struct {
    double plain[SEARCH_MOST_TRIALS], other[SEARCH_MOST_TRIALS];
    bool other_wins;
} duels[] = {
    {{100, 100, 100, 100, 100}, {96, 96, 96, 96, 96}, true},
    {{100, 100, 100, 100, 100}, {97.5, 97.5, 97.5, 97.5, 97.5}, false}, /* under 3% */
    {{100, 100, 100, 100, 100}, {90, 70, 80, 100, 110}, false}, /* less than its repeats differ */
    {{100, 100, 100, 100, 100}, {90, 90, 130, 90, 90}, true},   /* one trial was disturbed */
    {{200, 100}, {100, 100}, false},                            /* only the caches were cold */
    {{200, 100}, {80, 80}, true},
    {{100, 100}, {50, 50, -1}, false}, /* it failed in a repeat */
};

UNIT_EACH(a_way_wins_only_by_a_clear_lead, COUNT_OF(duels))
{
    struct search search = {counts, .count = 2};
    for (int side = 0; side < 2; side++) {
        const double *costs = side ? duels[_i].other : duels[_i].plain;
        struct way_result *result =
            search_result_for(arena, &search, (struct way){counts[side].ranks, 0});
        for (int i = 0; i < SEARCH_MOST_TRIALS && costs[i] != 0; i++) {
            result->failed_trial = costs[i] < 0;
            result->costs[result->count] = costs[i];
            result->count += costs[i] > 0;
        }
    }
    ck_assert_int_eq(!is_plain(search_winner(&search)), duels[_i].other_wins);
}
