/* Reads from NVML how hard one GPU works: through GPM on Hopper and later, and else from the ring
 * of samples. What a GPU cannot tell is NOT_MEASURED. */
#ifndef GPUAFFINITY_GPU_METER_H
#define GPUAFFINITY_GPU_METER_H

#include <stdbool.h>

enum { NOT_MEASURED = -1 };

struct gpu_meter {
    void *handle; /* NULL if NVML does not know the GPU */
    void *whole;  /* the same, or for a MIG instance its GPU's */
    unsigned gpu_instance;
    void *gpm[2]; /* the last sample, and room for the next */
    bool has_gpm, is_instance;
    int memory_mib;
    long long activity_ms, energy_ms; /* when each was last read, in clock_ms */
    unsigned long long last_stamp, millijoules;
};

struct activity {
    long long from_ms, to_ms;
    double busy, sms; /* percent */
};

struct energy {
    long long from_ms, to_ms;
    double joules; /* not measured across a reset of the counter */
};

struct gpu_processes {
    struct gpu_process {
        int pid, memory_mib;
    } * items; /* valid until the next call */
    int count;
};

struct gpu_meter gpu_meter_open(const char *uuid);
/* Each covers the time since its last reading. False if there is no new one yet. */
bool gpu_meter_activity(struct gpu_meter *meter, struct activity *activity);
bool gpu_meter_energy(struct gpu_meter *meter, struct energy *energy);
/* Instead of those two. The rate is the use of the arithmetic units times the clock, or without GPM
 * the power. */
bool gpu_meter_work(struct gpu_meter *meter, double *rate, struct activity *activity);
struct gpu_processes gpu_meter_processes(const struct gpu_meter *meter);
/* What is in use now, by anybody. */
int gpu_meter_used_mib(const struct gpu_meter *meter);
/* Whether it has run a kernel in about the last second. False where that is not known. */
bool gpu_meter_is_working(const struct gpu_meter *meter);

#endif
