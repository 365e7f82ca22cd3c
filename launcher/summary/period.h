/* --since and --until. A job belongs to the period in which it ended, so no two periods share one.
 */
#ifndef GPUAFFINITY_PERIOD_H
#define GPUAFFINITY_PERIOD_H

#include "common/command.h"
#include "jobs.h"

/* In seconds since RECORD_EPOCH. It ends just before `until`. */
struct period {
    long long since, until;
};

/* Exits after a mistake. */
struct period period_of(const struct invocation *invocation);
/* Drops the other jobs from the result of jobs_sort. */
struct records period_keep_jobs(struct period period, struct records all);

/* Gives each record the month, in local time, in which its job ended. */
void period_name_months(struct arena *arena, struct records all);

#endif
