/* The simulated GPUs' memory, which can run out. Only allocations of a GiB or more count. */
#ifndef SIM_MEMORY_H
#define SIM_MEMORY_H

#include "machine.h"

static inline int sim_memory_mib(const struct sim_device *device)
{
    return (device->instance < 0 ? 80 : 10) << 10;
}

/* For this process. A negative amount gives some back. False if the device has too little. */
bool sim_memory_take(const struct sim_device *device, int mib);
int sim_memory_of(const struct sim_device *device, int pid);

/* One that has ended, and waits for its parent to notice, is not. */
bool sim_is_alive(int pid);

#endif
