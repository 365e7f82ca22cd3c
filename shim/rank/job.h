/* Which job and which launch this process belongs to, by the variables of schedulers
 * and launchers. */
#ifndef GPUAFFINITY_JOB_H
#define GPUAFFINITY_JOB_H

#include "rank.h"
#include "util/number_set.h"

/* Either may be NULL. */
struct scheduler_job {
    const char *id, *step;
};

struct scheduler_job job_of_scheduler(struct arena *arena);

/* For people: the scheduler's job and step, else an id that all ranks of the launch share, else
 * NULL. */
const char *job_name(struct arena *arena, const struct rank *rank);

/* An id that all ranks of this launch share, and no other launch of the job. NULL for a process
 * with no launcher. */
const char *job_launch_name(struct arena *arena, const struct rank *rank);

/* What the scheduler charges the job to, or NULL. */
const char *job_account(struct arena *arena);

/* 1, and one more for each time that the job was requeued. 0 with no scheduler. */
int job_attempt(struct arena *arena);

/* The login name, or else the user id. It may load libraries. */
const char *job_user(struct arena *arena);
const char *job_user_name(struct arena *arena, unsigned user);

/* A number that this user's ranks of this launch on this node share, and no other process has. */
unsigned long long job_launch_key(struct arena *arena, const struct rank *rank);

/* The same for this user's separate runs in this job of the scheduler, or in none. */
unsigned long long job_ensemble_key(struct arena *arena);

/* For people: the scheduler's job, or else the login session that a separate run came from. */
const char *job_ensemble_name(struct arena *arena, const struct rank *rank);

/* Also for people: the outermost `run` at or above this process, or NULL. */
const char *job_task_runner_name(struct arena *arena);

/* Shows `marker` to a launch's ranks for as long as this process lives. False if one of them does
 * already.
 */
bool job_show_marker(const struct rank *rank, const char *marker);

/* Has a helper hold these descriptors for as long as the process that the launcher started for this
 * rank lives, and a minute longer if the launch lasts. `command` may be NULL. */
void job_keep_markers(const struct rank *rank, const char *command, struct number_set markers);

/* job_show_marker with job_keep_markers. */
bool job_show_lasting_marker(const struct rank *rank, const char *marker, const char *command);
/* Whether one of them shows it before the deadline, which is in clock_ms. */
bool job_await_marker(const struct rank *rank, const char *marker, long long deadline);

#endif
