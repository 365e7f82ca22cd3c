/* The devices that a process sees once cuInit has read its environment. */
#ifndef SIM_VISIBLE_H
#define SIM_VISIBLE_H

#include "machine.h"

struct sim_view {
    const struct sim_device *devices[SIM_MOST_DEVICES];
    int count;
    bool under_mps;
};

/* Returns cuInit's result. */
int sim_read_view(struct sim_view *view, bool may_use_mps);

/* The CUDA version of the driver. */
int sim_driver_version(void);

#endif
