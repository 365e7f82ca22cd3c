/* One job as `summary` prints it, for people or as a line of JSON. */
#ifndef GPUAFFINITY_JOB_SHOW_H
#define GPUAFFINITY_JOB_SHOW_H

#include "job_summary.h"
#include "row.h"

void job_show_text(struct text *text, const struct job_summary *summary);
void job_show_json(struct text *text, const struct job_summary *summary);
struct row job_show_row(struct arena *arena, const struct job_summary *summary);

#endif
