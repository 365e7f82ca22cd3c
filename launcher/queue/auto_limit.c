#include "auto_limit.h"

enum {
    FULLY_BUSY = 85,
    FULL_SMS = 200, /* in runs alone, added up. An SM that is in use often has room for more */
    /* How many readings it takes. A gain is believed soonest, since starting runs cannot fake one.
     */
    FOR_GAIN = 4,
    FOR_LOSS = 8,
    LEAST_PATIENCE_MS = 5000,
    LEAST_RETRY_MS = 300000,
    RETRY_FACTOR = 10, /* so that trials take a tenth of the time at most */
};
#define GAIN 0.1
#define CHANGE 0.25
#define PRECISION 0.03
#define LEAST_WORK 0.05 /* of the idle rate */

struct auto_limit auto_limit_new(void)
{
    return (struct auto_limit){1,
                               1,
                               LIMIT_UNMEASURED,
                               .may_rise = true,
                               .is_first_rise = true,
                               .idle_rate = -1,
                               .last.busy = -1};
}

static double mean_of(const double *rates, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += rates[i];
    return sum / count;
}

static double square(double value)
{
    return value * value;
}

/* The runs' own rate, from the fewest of the latest readings that are level and precise. 0 if there
 * are too few, or the runs are not at work. */
static double steady_rate(const struct auto_limit *state, int least)
{
    for (int count = state->is_first_rise ? least : AUTO_LIMIT_READINGS; count <= state->count;
         count *= 2) {
        double mean = mean_of(state->rates, count), rate = mean - state->idle_rate, variance = 0,
               slope = 2 * (mean_of(state->rates, count / 2) - mean);
        for (int i = 0; i < count; i++)
            variance += square(state->rates[i] - mean) / (count - 1);
        bool is_steady =
            count == AUTO_LIMIT_READINGS || (variance / count <= square(PRECISION * rate) &&
                                             square(slope) <= square(2 * PRECISION * rate));
        if (is_steady && rate > LEAST_WORK * state->idle_rate)
            return rate;
    }
    return 0;
}

static bool is_idle(struct work_reading reading)
{
    return reading.busy >= 0 && reading.busy < 1;
}

/* Only under MPS can a run use the SMs that another's kernel leaves. */
static bool counts_sms(struct work_reading reading)
{
    return reading.has_mps && reading.sms >= 0;
}

static void push(double *latest_first, double value)
{
    memmove(latest_first + 1, latest_first, (AUTO_LIMIT_READINGS - 1) * sizeof value);
    *latest_first = value;
}

static void note(struct auto_limit *state, struct work_reading reading, long long now_ms)
{
    /* A context alone draws power. "Busy" lags, so it vouches only for the reading before. */
    if (is_idle(reading) && is_idle(state->last))
        state->idle_rate = state->last.rate;
    if (!reading.runs || state->idle_rate < 0)
        state->idle_rate = reading.rate;
    /* A stranger has left, or the runs were at work from the first reading on. */
    if (state->count >= FOR_GAIN &&
        mean_of(state->rates, FOR_GAIN) < (1 - CHANGE) * state->idle_rate)
        state->idle_rate = mean_of(state->rates, FOR_GAIN);
    if (reading.runs != state->last.runs) {
        state->count = 0;
        state->since_ms = now_ms;
    } else {
        push(state->rates, reading.rate);
        push(state->used_percents, counts_sms(reading) ? reading.sms : reading.busy);
        push(state->full_cpus, reading.cpus_are_full);
        state->count += state->count < AUTO_LIMIT_READINGS;
    }
    state->last = reading;
}

/* By most readings, since one now and then is too low. */
static bool cpus_are_full(const struct auto_limit *state)
{
    return mean_of(state->full_cpus, state->count) >= 0.5;
}

static void try_limit(struct auto_limit *state, int limit, double rate, long long now_ms)
{
    state->limit = limit;
    state->found_rate = rate;
    state->trial_ms = now_ms;
}

/* Each step costs the time that runs take to start. So where the unused part of the GPU has room
 * for more than twice the runs, it takes them at once. */
static int next_limit(const struct auto_limit *state, double used)
{
    int full = state->found == 1 && counts_sms(state->last) ? FULL_SMS : FULLY_BUSY;
    double fitting = used > 0 ? state->found * full / used : 0;
    int limit = fitting < state->last.cpus ? (int)fitting : state->last.cpus;
    limit = limit > 2 * state->found ? limit : 2 * state->found;
    return limit < AUTO_LIMIT_MOST ? limit : AUTO_LIMIT_MOST;
}

static void rise(struct auto_limit *state, double rate, long long now_ms)
{
    struct work_reading reading = state->last;
    double used =
        mean_of(state->used_percents, state->is_first_rise ? FOR_GAIN : AUTO_LIMIT_READINGS);
    state->reason = state->found == 1 && !reading.has_mps && used >= FULLY_BUSY ? LIMIT_BUSY
                    : state->found >= AUTO_LIMIT_MOST                           ? LIMIT_MOST
                    : cpus_are_full(state)                                      ? LIMIT_CPUS
                                                                                : LIMIT_RISING;
    if (state->reason == LIMIT_RISING)
        try_limit(state, next_limit(state, used), rate, now_ms);
    /* Full CPUs may be those of runs that are still loading. */
    state->may_rise = state->reason == LIMIT_CPUS;
    state->is_first_rise &= state->reason == LIMIT_RISING;
}

static void keep_watch(struct auto_limit *state, long long now_ms)
{
    if (state->trial_ms || !state->retry_ms) {
        long long pause_ms = state->trial_ms ? RETRY_FACTOR * (now_ms - state->trial_ms) : 0;
        state->retry_ms = now_ms + (pause_ms > LEAST_RETRY_MS ? pause_ms : LEAST_RETRY_MS);
        state->trial_ms = 0;
    }
    double rate = steady_rate(state, FOR_GAIN);
    if (rate <= 0 || (state->is_first_rise && is_idle(state->last)))
        return;
    state->start_ms = state->start_ms ? state->start_ms : now_ms - state->since_ms;
    if (state->is_first_rise || state->found_rate <= 0)
        state->found_rate = rate;
    if (square(rate - state->found_rate) > square(CHANGE * state->found_rate) ||
        now_ms >= state->retry_ms) {
        /* Runs that do more each fill the GPU sooner. */
        state->falls_first = rate > (1 + CHANGE) * state->found_rate;
        state->may_rise = state->may_fall = true;
        state->is_first_rise = false;
        state->found_rate = rate;
        state->retry_ms = 0;
    }
    if (state->may_fall && state->found > 1 &&
        (state->falls_first || !state->may_rise || cpus_are_full(state))) {
        state->may_fall = false;
        try_limit(state, state->found / 2, rate, now_ms);
    } else if (state->may_rise) {
        rise(state, rate, now_ms);
    }
}

/* Runs that are still starting look like no gain, and a crowd starts more slowly than the first. */
static double rate_at_work(const struct auto_limit *state, long long now_ms)
{
    long long waited_ms = now_ms - state->since_ms;
    return waited_ms >= LEAST_PATIENCE_MS && waited_ms >= 3 * state->start_ms
               ? steady_rate(state, FOR_LOSS)
               : 0;
}

/* Where too few runs wait for a whole doubling, half of one is judged. */
static void judge_rise(struct auto_limit *state, long long now_ms)
{
    int runs = state->last.runs, added = runs - state->found;
    double doublings = added < 2 * state->found ? (double)added / state->found : 2,
           needed = state->found_rate * (1 + GAIN * doublings),
           settled = rate_at_work(state, now_ms), latest = steady_rate(state, FOR_GAIN);
    /* Until runs come for the trial, those that are there may go on to other work. */
    if (!added && latest > 0 && !is_idle(state->last)) {
        state->limit = state->found;
        rise(state, latest, now_ms);
    }
    if (2 * added < state->found || runs > state->limit)
        return;
    if (settled >= needed || (now_ms - state->since_ms >= state->start_ms && latest >= needed)) {
        state->limit = state->found = runs;
        state->found_rate = 0;
        state->may_rise = true;
        state->may_fall = false;
    } else if (settled > 0) {
        state->limit = state->found;
        state->reason = LIMIT_NO_GAIN;
        state->is_first_rise = false;
    }
}

static void judge_fall(struct auto_limit *state, long long now_ms)
{
    double rate = state->last.runs == state->limit ? rate_at_work(state, now_ms) : 0;
    if (rate > 0 && state->found_rate < rate * (1 + GAIN)) {
        state->found = state->limit;
        state->found_rate = rate;
        state->reason = LIMIT_NO_GAIN;
        state->may_rise = false;
        state->may_fall = true;
    } else if (rate > 0) {
        state->limit = state->found;
    }
}

void auto_limit_step(struct auto_limit *state, struct work_reading reading, long long now_ms)
{
    state->reason = state->reason == LIMIT_UNMEASURED ? LIMIT_RISING : state->reason;
    note(state, reading, now_ms);
    if (state->limit > state->found)
        judge_rise(state, now_ms);
    else if (state->limit < state->found)
        judge_fall(state, now_ms);
    if (state->limit == state->found && reading.runs == state->limit)
        keep_watch(state, now_ms);
}

bool auto_limit_sees_one_run_work(const struct auto_limit *state)
{
    return state->last.runs == 1 && !is_idle(state->last) && steady_rate(state, FOR_GAIN) > 0;
}
