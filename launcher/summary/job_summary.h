/* Sums one job up: its nodes, sorted into kinds that look alike, and its findings. Pure. */
#ifndef GPUAFFINITY_JOB_SUMMARY_H
#define GPUAFFINITY_JOB_SUMMARY_H

#include "findings/findings.h"
#include "jobs.h"
#include "util/string_list.h"

enum { KIND_COLUMNS = 5 };

struct node_kind {
    const char *cells[KIND_COLUMNS]; /* ranks, their GPUs, idle GPUs, method, MPS */
    unsigned findings;               /* a bit for each */
    struct string_list hosts;
};

struct job_finding {
    enum finding finding;
    const char *cure;
    struct string_list hosts; /* sorted; for missing ranks, those of the nodes that did report */
};

struct job_summary {
    const char *job, *user;
    struct string_list programs;
    int ranks, missing_ranks, nodes, gpus, idle_gpus;
    struct node_kind *kinds;      /* the commonest first */
    struct job_finding *findings; /* the worst first */
    int kind_count, finding_count;
};

struct job_summary job_summary_of(struct arena *arena, struct records job);

#endif
