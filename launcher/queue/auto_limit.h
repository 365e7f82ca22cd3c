/* `max-per-gpu = auto` for one GPU: finds the limit by trying others, and watching the work rate.
 * The first rise judges by a second or two, so that a short ensemble loses little. Later trials
 * judge by half a minute, which takes in the runs' starts and pauses. Pure, with the clock passed
 * in. */
#ifndef GPUAFFINITY_QUEUE_AUTO_LIMIT_H
#define GPUAFFINITY_QUEUE_AUTO_LIMIT_H

#include "core/queue_request.h"

enum {
    AUTO_LIMIT_READING_MS = 250,
    AUTO_LIMIT_MOST = 32, /* the next doubling would pass what an MPS daemon takes */
    AUTO_LIMIT_READINGS = 128
};

/* Since the last one. */
struct work_reading {
    double rate;      /* in any unit, with an idle GPU's and others' part in it */
    double busy, sms; /* percent, or negative */
    int runs;         /* of this queue */
    int cpus;         /* of the job, for each GPU */
    bool has_mps, cpus_are_full;
};

struct auto_limit {
    int limit; /* in force. It differs from the next one during a trial */
    int found; /* the best so far */
    enum limit_reason reason;

    double found_rate; /* 0 until it has been measured */
    bool may_rise, may_fall, falls_first;
    bool is_first_rise;
    long long trial_ms, retry_ms; /* when the last trial began, and the next is due; or 0 */
    long long start_ms;           /* how long a first run took to get to work; or 0 */
    double idle_rate;
    struct work_reading last;
    /* The readings with the present number of runs, the latest first. */
    double rates[AUTO_LIMIT_READINGS], used_percents[AUTO_LIMIT_READINGS],
        full_cpus[AUTO_LIMIT_READINGS];
    int count;
    long long since_ms; /* when that number was reached */
};

struct auto_limit auto_limit_new(void);
void auto_limit_step(struct auto_limit *state, struct work_reading reading, long long now_ms);

/* Whether the GPU has only one run of this queue, and that works at a steady rate. */
bool auto_limit_sees_one_run_work(const struct auto_limit *state);

#endif
