/* The results of `tune`, for people and as JSON. */
#ifndef GPUAFFINITY_TUNE_SHOW_H
#define GPUAFFINITY_TUNE_SHOW_H

#include "tune_flags.h"
#include "user_line.h"

struct tuning {
    struct tune_flags flags;
    struct user_line line;
    struct search search;
    const char *directory; /* of the trials' output */
    int trials;            /* that have been started */
};

/* Such as "8 ranks, mps = auto". */
const char *tune_show_way(const struct tuning *tuning, struct way way);

/* The file with a trial's output. */
const char *tune_show_file(const struct tuning *tuning, int trial, const char *suffix);

/* The table, the line to paste, and the lines for a config file. */
void tune_show(struct text *text, const struct tuning *tuning);

void tune_show_json(struct text *text, const struct tuning *tuning);

#endif
