/* Sums one job up: its nodes, sorted into kinds that look alike, and its findings. Pure. */
#ifndef GPUAFFINITY_JOB_SUMMARY_H
#define GPUAFFINITY_JOB_SUMMARY_H

#include "findings/rules.h"
#include "findings/usage_rules.h"
#include "hours.h"
#include "jobs.h"
#include "runs.h"
#include "util/number_set.h"
#include "util/string_list.h"

enum { KIND_COLUMNS = 5 };

struct node_kind {
    const char *cells[KIND_COLUMNS]; /* ranks, their GPUs, idle GPUs, method, MPS */
    unsigned findings;               /* a bit for each */
    struct string_list hosts;
};

struct job_finding {
    struct found found;
    struct string_list hosts; /* sorted; for missing ranks, those of the nodes that did report */
};

struct job_program {
    const char *name; /* NULL where reports do not give one */
    int ranks;
};

/* What a job, or one of its launches, had of a host. */
struct host_part {
    const char *host;
    int ranks, gpus, idle_gpus;
};

struct job_summary {
    const char *job, *user;
    const struct record *first; /* any of its ranks */
    struct job_program *programs;
    int runs; /* those of the ranks that were separate runs */
    int ranks, missing_ranks, unconfirmed_ranks, nodes, gpus, idle_gpus;
    struct host_part *hosts;                     /* one for each node */
    struct string_list platform[PLATFORM_COUNT]; /* the values that its ranks have, sorted */
    struct usage_figures usage;
    struct runs ensemble;
    enum work_seen work;
    double elapsed_seconds; /* from the first start to the last end; negative if unknown */
    const char *first_failure, *busiest; /* in words, for `failed` and `uneven` */
    int unended_count;                   /* ranks whose `end` line is missing */
    struct number_set unended;           /* those of them that have a number */
    struct node_kind *kinds;             /* the commonest first */
    struct job_finding *findings;        /* the worst first */
    int program_count, kind_count, finding_count;
};

/* The records must outlive it. */
struct job_summary job_summary_of(struct arena *arena, struct records job);

#endif
