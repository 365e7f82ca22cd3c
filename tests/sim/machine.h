/* The simulated node that the stand-in driver and NVML share. docs/testing.md lists
 * its variables. */
#ifndef SIM_MACHINE_H
#define SIM_MACHINE_H

#include <stdbool.h>

enum { SIM_MOST_DEVICES = 256 };

/* A GPU, or one of its MIG instances. */
struct sim_device {
    int gpu, instance; /* instance is -1 for the GPU itself */
    int instances, compute_mode;
    bool denied; /* by the device cgroup */
    char label[24], uuid[48], pci[16];
};

struct sim_machine {
    struct sim_device devices[SIM_MOST_DEVICES]; /* in PCI order; instances follow their GPU */
    int count;
};

const struct sim_machine *sim_machine(void);

/* Whether the variable's comma-separated list holds the number. */
bool sim_lists(const char *variable, int number);

int sim_number(const char *variable, int fallback);
/* The error that SIM_FAIL sets for this function, or 0. */
int sim_failure(const char *function);
#define SIM_MAY_FAIL()                    \
    do {                                  \
        if (sim_failure(__func__))        \
            return sim_failure(__func__); \
    } while (0)

/* Appends a line of JSON to the node's own record. `gpu` may be NULL. */
void sim_record(const char *event, const char *gpu);

/* Marks the device as holding a context of this process, until the descriptor is closed. False if
 * it is exclusive and taken. */
bool sim_occupy(const struct sim_device *device, bool exclusively, int *descriptor);
bool sim_is_occupied(const struct sim_device *device);

const char *sim_name(const struct sim_device *device);

#endif
