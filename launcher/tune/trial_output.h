/* What a trial has printed. */
#ifndef GPUAFFINITY_TUNE_TRIAL_OUTPUT_H
#define GPUAFFINITY_TUNE_TRIAL_OUTPUT_H

#include "util/arena.h"

#include <regex.h>
#include <stdbool.h>

struct trial_output {
    bool has_number;
    double number;       /* the last that the pattern's first group matches */
    const char *misread; /* the first match of that group that is no number, or NULL */
    const char *message; /* our first error, or else our first warning, or NULL */
};

/* `pattern` may be NULL. It is matched against one line at a time. */
struct trial_output trial_output_read(struct arena *arena, const char *path,
                                      const regex_t *pattern);

#endif
