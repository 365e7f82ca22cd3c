/* Adds the ranks' GPU-seconds up, which gpu_seconds_work_out must have filled in. Pure. */
#ifndef GPUAFFINITY_HOURS_H
#define GPUAFFINITY_HOURS_H

#include "findings/record_list.h"

enum figure {
    FIGURE_GPU_HOURS,
    FIGURE_UNUSED_HOURS,
    FIGURE_BUSY,
    FIGURE_SMS,
    FIGURE_ENERGY,
    FIGURE_PEAK,
    FIGURE_IDLE_HOURS, /* held, and known not to be busy */
    FIGURE_COUNT
};

struct usage_figures {
    double of[FIGURE_COUNT]; /* negative where no line tells */
};

struct usage_figures hours_of(struct record_list ranks);

#endif
