/* The sums for one job, program, user or host, and the formats for other tools. Names stay text in
 * each. */
#ifndef GPUAFFINITY_ROW_H
#define GPUAFFINITY_ROW_H

#include "findings/finding.h"
#include "hours.h"
#include "util/text.h"

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV, FORMAT_PROMETHEUS, FORMAT_COUNT };

struct row {
    const char *name;            /* NULL where reports do not give one */
    const char *user, *programs; /* of a job */
    long long jobs, nodes, ranks, gpus, idle_gpus, jobs_with[FINDING_COUNT];
    struct usage_figures usage;
    double elapsed_seconds; /* these two are a job's too */
    const char *platform[PLATFORM_COUNT];
};

/* The names of the parts of the platform, in JSON and CSV. */
extern const char *const row_platform_fields[PLATFORM_COUNT];

/* Adds the members, each after a comma. */
void row_add_json_figures(struct text *text, const struct usage_figures *usage);

/* `by` is the value of --by. */
void rows_csv(struct text *text, const char *by, const struct row *rows, int count);
void rows_prometheus(struct text *text, const char *by, const struct row *rows, int count);

#endif
