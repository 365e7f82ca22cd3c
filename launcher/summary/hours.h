/* Adds `end` lines up. Each GPU counts once, however many ranks, launches or jobs overlap on it.
 * Pure. */
#ifndef GPUAFFINITY_HOURS_H
#define GPUAFFINITY_HOURS_H

#include "findings/usage_rules.h"

enum figure {
    FIGURE_GPU_HOURS,
    FIGURE_UNUSED_HOURS,
    FIGURE_BUSY,
    FIGURE_SMS,
    FIGURE_ENERGY,
    FIGURE_PEAK,
    FIGURE_COUNT
};

struct usage_figures {
    double of[FIGURE_COUNT]; /* negative where no line tells */
    double wasted_hours;     /* held, and known not to be busy */
};

/* `ranks` is in runs by host, and within those by job. */
struct usage_figures hours_of(struct record_list ranks);

#endif
