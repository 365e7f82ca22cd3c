/* What the files of the stand-in driver share. */
#ifndef SIM_DRIVER_H
#define SIM_DRIVER_H

#include "include/cuda.h"
#include "visible.h"

extern struct sim_view sim_view;

/* The error of a driver that has not started in this process, or 0. */
int sim_state(void);
void sim_lock(void);
void sim_unlock(void);

#define ENTER(device)                                   \
    do {                                                \
        SIM_MAY_FAIL();                                 \
        if (sim_state())                                \
            return sim_state();                         \
        if ((device) < 0 || (device) >= sim_view.count) \
            return 101;                                 \
    } while (0)

#endif
