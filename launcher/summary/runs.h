/* What the `end` lines of an ensemble's runs add up to, and how that is shown. */
#ifndef GPUAFFINITY_RUNS_H
#define GPUAFFINITY_RUNS_H

#include "findings/record.h"
#include "util/text.h"

/* Figures that no run has are negative. */
struct runs {
    int finished, failed_count, limit_count;
    const struct record **failed; /* the first to end comes first */
    const struct record **limits; /* for each GPU under `auto`, the last run to start there */
    double median_wait, longest_wait, median_mib, largest_mib;
    const char *largest_command; /* or NULL */
};

/* The records must outlive it. */
struct runs runs_of(struct arena *arena, struct records job);

static inline bool runs_have_ended(const struct runs *runs)
{
    return runs->finished || runs->failed_count;
}

/* Lines to follow the job's figures. */
void runs_show_text(struct text *text, const struct runs *runs);
void runs_suggest_size(struct text *text, double peak_mib);
void runs_show_json(struct text *text, const struct runs *runs);

#endif
