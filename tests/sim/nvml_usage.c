/* The stand-in NVML's figures of usage. A GPU that has had work is SIM_LOAD percent busy, and
 * draws 300 W. With SIM_RATES, both follow the processes that are at work. */
#include "gpu/vendor_usage.h"
#include "include/cuda.h"
#include "memory.h"
#include "util/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

USAGE_NVML_FUNCTIONS(SIM_DECLARE)
NVML_FUNCTIONS(SIM_DECLARE)
OPTIONAL_NVML_FUNCTIONS(SIM_DECLARE)

enum { WATTS = 300, RING_STEP_MS = 200, RING_SIZE = 70, HOPPER = 9, MOST_CONTEXTS = 256 };

#define ENTER_FOR_WHOLE_GPU(handle)                               \
    do {                                                          \
        SIM_MAY_FAIL();                                           \
        if (((const struct sim_device *)(handle))->instance >= 0) \
            return NV_NOT_SUPPORTED;                              \
    } while (0)

static FILE *open_in_record(const char *name)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("SIM_RECORD"), name);
    return fopen(path, "r");
}

struct holder {
    int pid, contexts;
    bool has_worked; /* since it last had none */
    long long context_ms;
};

/* The processes that the record shows to have made a context on the device. */
static int holders_of(const struct sim_device *device, struct holder *holders, bool *had_work)
{
    char line[8192], gpu[64], event[32], pid[16];
    int count = 0;
    snprintf(gpu, sizeof gpu, "\"gpu\":\"%s\"", device->label);
    FILE *record = open_in_record("record");
    while (record && count < MOST_CONTEXTS && fgets(line, sizeof line, record)) {
        if (!strstr(line, gpu) ||
            sscanf(line, "{\"event\":\"%31[^\"]\",\"pid\":%15[0-9]", event, pid) != 2)
            continue;
        struct holder *holder = holders;
        for (holders[count] = (struct holder){.pid = (int)strtol(pid, NULL, 10)};
             holder->pid != holders[count].pid;)
            holder++;
        count += holder == holders + count;
        holder->contexts += !strcmp(event, "context") - !strcmp(event, "destroy");
        holder->has_worked = holder->contexts && (holder->has_worked || !strcmp(event, "work"));
        if (!strcmp(event, "context"))
            holder->context_ms = strtoll(strrchr(line, ':') + 1, NULL, 10);
        *had_work |= holder->has_worked;
    }
    if (record)
        fclose(record);
    return count;
}

/* SIM_RATES has the rate of one process, of two and so on. Each adds to it from SIM_START_MS after
 * its context. */
static double rate_of(const struct sim_device *device)
{
    struct holder holders[MOST_CONTEXTS];
    double rate = 0;
    char *next = getenv("SIM_RATES");
    for (int i = holders_of(device, holders, &(bool){false}); next && i-- > 0;)
        if (holders[i].has_worked && sim_is_alive(holders[i].pid) && *next &&
            clock_ms() >= holders[i].context_ms + sim_number("SIM_START_MS", 0))
            rate = strtod(next + (*next == ','), &next);
    return rate * (1 + sim_number("SIM_NOISE", 0) * (2 * drand48() - 1) / 100);
}

static int load_of(const struct sim_device *device)
{
    struct holder holders[MOST_CONTEXTS];
    bool had_work = false;
    holders_of(device, holders, &had_work);
    return had_work && (!getenv("SIM_RATES") || rate_of(device) > 0) ? sim_number("SIM_LOAD", 60)
                                                                     : 0;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, void **handle)
{
    SIM_MAY_FAIL();
    while (getenv("SIM_USAGE_HANGS"))
        pause();
    for (int i = 0; i < sim_machine()->count; i++) {
        *handle = (void *)&sim_machine()->devices[i];
        if (strcmp(sim_machine()->devices[i].uuid, uuid) == 0)
            return 0;
    }
    return NV_NOT_FOUND;
}

int nvmlGpmQueryDeviceSupport(void *handle, struct nv_gpm_support *support)
{
    ENTER_FOR_WHOLE_GPU(handle);
    support->is_supported = sim_number("SIM_GENERATION", HOPPER) >= HOPPER;
    return 0;
}

struct sample {
    double load, rate;
};

int nvmlGpmSampleAlloc(void **sample)
{
    *sample = malloc(sizeof(struct sample));
    return 0;
}

int nvmlGpmSampleGet(void *handle, void *sample)
{
    ENTER_FOR_WHOLE_GPU(handle);
    *(struct sample *)sample = (struct sample){load_of(handle), rate_of(handle)};
    return 0;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(void *handle, void **whole)
{
    SIM_MAY_FAIL();
    struct sim_device *instance = handle;
    *whole = instance - 1 - instance->instance;
    return instance->instance < 0 ? 2 : 0;
}

int nvmlGpmMigSampleGet(void *handle, unsigned gpu_instance, void *sample)
{
    ENTER_FOR_WHOLE_GPU(handle);
    const struct sim_device *whole = handle;
    if (gpu_instance >= (unsigned)whole->instances)
        return NV_NOT_FOUND;
    *(struct sample *)sample =
        (struct sample){load_of(whole + 1 + gpu_instance), rate_of(whole + 1 + gpu_instance)};
    return 0;
}

/* Half of a busy GPU's SMs are in use. */
int nvmlGpmMetricsGet(void *asked)
{
    SIM_MAY_FAIL();
    struct nv_gpm_request *request = asked;
    const struct sample *sample = request->second;
    for (struct nv_gpm_metric *metric = request->metrics;
         metric < request->metrics + request->count; metric++)
        metric->value = metric->id == NV_GPM_BUSY   ? sample->load
                        : metric->id == NV_GPM_SMS  ? sample->load / 2
                        : metric->id == NV_GPM_FP32 ? sample->rate
                                                    : 0;
    return 0;
}

int nvmlDeviceGetClockInfo(void *handle, int kind, unsigned *megahertz)
{
    ENTER_FOR_WHOLE_GPU(handle);
    *megahertz = kind == NV_CLOCK_SM ? 1980 : 0;
    return 0;
}

int nvmlDeviceGetSamples(void *handle, int kind, unsigned long long last, int *type,
                         unsigned *count, struct nv_sample *samples)
{
    ENTER_FOR_WHOLE_GPU(handle);
    unsigned room = *count;
    *type = kind;
    *count = 0;
    for (long long step = clock_ms() / RING_STEP_MS, i = 0; i < RING_SIZE && *count < room; i++)
        if ((step - i) * RING_STEP_MS * 1000 > (long long)last)
            samples[(*count)++] = (struct nv_sample){.stamp = (step - i) * RING_STEP_MS * 1000,
                                                     .value = load_of(handle)};
    return *count ? 0 : NV_NOT_FOUND;
}

/* The counter is reset when a file "reset" appears in the record's directory. */
int nvmlDeviceGetTotalEnergyConsumption(void *handle, unsigned long long *millijoules)
{
    ENTER_FOR_WHOLE_GPU(handle);
    FILE *reset = open_in_record("reset");
    *millijoules = WATTS * clock_ms() + (reset ? 0 : 1ULL << 40);
    if (reset)
        fclose(reset);
    return 0;
}

int nvmlDeviceGetPowerUsage(void *handle, unsigned *milliwatts)
{
    ENTER_FOR_WHOLE_GPU(handle);
    *milliwatts = (unsigned)(1000 * (WATTS + rate_of(handle)));
    return 0;
}

int nvmlDeviceGetUtilizationRates(void *handle, struct nv_utilization *rates)
{
    ENTER_FOR_WHOLE_GPU(handle);
    rates->gpu = load_of(handle);
    return 0;
}

/* Each live process that has worked on the device holds SIM_MIB, and so does the stranger
 * of SIM_BUSY, process 1, until a file "stranger-left" appears in the record's directory. A bare
 * context holds a sixth less. */
int nvmlDeviceGetComputeRunningProcesses(void *handle, unsigned *count, void *list)
{
    SIM_MAY_FAIL();
    struct nv_process *processes = list;
    const struct sim_device *device = handle;
    if (!*count) {
        *count = sim_is_occupied(device);
        return *count ? NV_INSUFFICIENT_SIZE : 0;
    }
    struct holder holders[MOST_CONTEXTS + 1];
    int found = holders_of(device, holders, &(bool){false}), mib = sim_number("SIM_MIB", 600);
    FILE *left = open_in_record("stranger-left");
    if (left)
        fclose(left);
    else if (sim_lists("SIM_BUSY", device->gpu))
        holders[found++] = (struct holder){1, 1, true, 0};
    unsigned room = *count;
    *count = 0;
    for (int i = 0; i < found && *count < room; i++)
        if (holders[i].contexts && (holders[i].pid == 1 || sim_is_alive(holders[i].pid)))
            processes[(*count)++] = (struct nv_process){
                holders[i].pid + sim_number("SIM_PID_SHIFT", 0),
                (unsigned long long)((holders[i].has_worked ? mib : mib - mib / 6) +
                                     sim_memory_of(device, holders[i].pid))
                    << 20};
    return 0;
}
