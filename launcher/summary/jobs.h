/* Sorts the lines of reports, which come in any order, into jobs and nodes, and keeps each
 * process's last. */
#ifndef GPUAFFINITY_JOBS_H
#define GPUAFFINITY_JOBS_H

#include "intake.h"

/* Afterwards each job is a run, and in it each node of each launch, by local rank. A rank that
 * reported from several processes, one after another, counts as that many launches. A job's
 * separate runs count as one. */
struct records jobs_sort(struct intake intake);

/* Orders like strcmp, and is 0 for two records of one job. */
int jobs_compare(const struct record *a, const struct record *b);

/* The job, launch or node that `rest` starts with, which then moves past it. Empty at the end. */
struct records jobs_next(struct records *rest);
struct records jobs_next_launch(struct records *rest);
struct records jobs_next_node(struct records *rest);

#endif
