#include "gpu_meter.h"

#include "gpu/vendor_usage.h"
#include "util/clock.h"
#include "util/loader.h"
#include "util/text.h"

#include <string.h>

enum {
    SHORTEST_SPAN_MS = 100, /* NVML refreshes its counters no faster */
    MOST_SAMPLES = 1024,
    MOST_PROCESSES = 1024,
    MIB = 1024 * 1024
};

static struct nvml {
    NVML_FUNCTIONS(VENDOR_MEMBER)
    OPTIONAL_NVML_FUNCTIONS(VENDOR_MEMBER)
    USAGE_NVML_FUNCTIONS(VENDOR_MEMBER)
} nvml;

#define ASK(function, ...) (nvml.function && nvml.function(__VA_ARGS__) == NV_OK)

static bool start_nvml(void)
{
    static bool has_tried, is_started;
    static struct arena arena;
    static struct diagnostics ignored;
    void *handle = has_tried ? NULL : loader_open(&arena, "libnvidia-ml.so.1", &ignored);
    struct nvml *table = &nvml;
    has_tried = true;
    if (handle) {
        NVML_FUNCTIONS(VENDOR_LOAD)
        OPTIONAL_NVML_FUNCTIONS(VENDOR_LOAD)
        USAGE_NVML_FUNCTIONS(VENDOR_LOAD)
        is_started = ASK(nvmlInit_v2, );
    }
    return is_started;
}

/* The mean of the samples that came since the last call. The ring holds some 14 seconds of them. */
static bool read_ring(struct gpu_meter *meter, struct activity *activity)
{
    static struct nv_sample samples[MOST_SAMPLES];
    unsigned count = MOST_SAMPLES, fresh = 0;
    unsigned long long last = meter->last_stamp, sum = 0;
    if (!ASK(nvmlDeviceGetSamples, meter->handle, NV_UTILIZATION_SAMPLES, last, &(int){0}, &count,
             samples))
        return false;
    for (unsigned i = 0; i < count && i < MOST_SAMPLES; i++) {
        if (samples[i].stamp <= last)
            continue;
        fresh++;
        sum += samples[i].value;
        meter->last_stamp =
            samples[i].stamp > meter->last_stamp ? samples[i].stamp : meter->last_stamp;
    }
    activity->busy = fresh ? (double)sum / fresh : NOT_MEASURED;
    return fresh;
}

static double percent_of(const struct nv_gpm_metric *metric)
{
    return metric->result == NV_OK && metric->value >= 0
               ? (metric->value < 100 ? metric->value : 100)
               : NOT_MEASURED;
}

static bool sample_gpm(const struct gpu_meter *meter, void *sample)
{
    return meter->is_instance ? ASK(nvmlGpmMigSampleGet, meter->whole, meter->gpu_instance, sample)
                              : ASK(nvmlGpmSampleGet, meter->handle, sample);
}

/* The use of each of these since the last call, in percent. */
static bool read_metrics(struct gpu_meter *meter, const unsigned *ids, int count, double *percents)
{
    static struct nv_gpm_request request;
    void *before = meter->gpm[0], *now = meter->gpm[1];
    if (!sample_gpm(meter, now))
        return false;
    meter->gpm[0] = now;
    meter->gpm[1] = before;
    request = (struct nv_gpm_request){NV_GPM_VERSION, count, before, .second = now};
    for (int i = 0; i < count; i++)
        request.metrics[i].id = ids[i];
    bool has_metrics = ASK(nvmlGpmMetricsGet, &request);
    for (int i = 0; i < count; i++)
        percents[i] = has_metrics ? percent_of(&request.metrics[i]) : NOT_MEASURED;
    return true;
}

static bool read_gpm(struct gpu_meter *meter, struct activity *activity)
{
    double percents[] = {NOT_MEASURED, NOT_MEASURED};
    bool is_new = read_metrics(meter, (unsigned[]){NV_GPM_BUSY, NV_GPM_SMS}, 2, percents);
    activity->busy = percents[0];
    activity->sms = percents[1];
    return is_new;
}

struct gpu_meter gpu_meter_open(const char *uuid)
{
    struct gpu_meter meter = {.memory_mib = NOT_MEASURED};
    struct nv_memory memory = {0};
    struct nv_gpm_support support = {.version = NV_GPM_VERSION};
    if (!*uuid || !start_nvml() || !ASK(nvmlDeviceGetHandleByUUID, uuid, &meter.handle))
        return (struct gpu_meter){.memory_mib = NOT_MEASURED};
    if (ASK(nvmlDeviceGetMemoryInfo, meter.handle, &memory))
        meter.memory_mib = (int)(memory.total / MIB);

    meter.is_instance = text_starts_alike(uuid, "MIG-", strlen("MIG-"));
    meter.whole = meter.handle;
    if (meter.is_instance &&
        !(ASK(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, meter.handle, &meter.whole) &&
          ASK(nvmlDeviceGetGpuInstanceId, meter.handle, &meter.gpu_instance)))
        return meter;
    meter.has_gpm = ASK(nvmlGpmQueryDeviceSupport, meter.whole, &support) && support.is_supported &&
                    ASK(nvmlGpmSampleAlloc, &meter.gpm[0]) &&
                    ASK(nvmlGpmSampleAlloc, &meter.gpm[1]) && sample_gpm(&meter, meter.gpm[0]);
    if (!meter.has_gpm && !meter.is_instance)
        read_ring(&meter, &(struct activity){0});
    meter.activity_ms = clock_ms();
    gpu_meter_energy(&meter, &(struct energy){0});
    return meter;
}

bool gpu_meter_activity(struct gpu_meter *meter, struct activity *activity)
{
    *activity = (struct activity){meter->activity_ms, clock_ms(), NOT_MEASURED, NOT_MEASURED};
    if (!meter->handle || (meter->is_instance && !meter->has_gpm) ||
        activity->to_ms - activity->from_ms < SHORTEST_SPAN_MS ||
        !(meter->has_gpm ? read_gpm : read_ring)(meter, activity))
        return false;
    meter->activity_ms = activity->to_ms;
    return true;
}

/* An instance has no counter of its own. */
bool gpu_meter_energy(struct gpu_meter *meter, struct energy *energy)
{
    unsigned long long now = 0, before = meter->millijoules;
    *energy = (struct energy){meter->energy_ms, clock_ms(), NOT_MEASURED};
    if (!meter->handle || meter->is_instance ||
        energy->to_ms - energy->from_ms < SHORTEST_SPAN_MS ||
        !ASK(nvmlDeviceGetTotalEnergyConsumption, meter->handle, &now))
        return false;
    meter->millijoules = now;
    meter->energy_ms = energy->to_ms;
    if (energy->from_ms && now >= before)
        energy->joules = (double)(now - before) / 1000;
    return true;
}

static bool read_arithmetic(struct gpu_meter *meter, double *rate, struct activity *activity)
{
    static const unsigned ids[] = {NV_GPM_BUSY, NV_GPM_SMS,  NV_GPM_INTEGER, NV_GPM_TENSOR,
                                   NV_GPM_FP64, NV_GPM_FP32, NV_GPM_FP16};
    double percents[COUNT_OF(ids)];
    unsigned megahertz = 0;
    if (!read_metrics(meter, ids, COUNT_OF(ids), percents) || percents[2] < 0)
        return false;
    activity->busy = percents[0];
    activity->sms = percents[1];
    *rate = 0;
    for (int i = 2; i < COUNT_OF(ids); i++)
        *rate += percents[i] > 0 ? percents[i] : 0;
    /* At its power limit a GPU slows down. */
    *rate *= ASK(nvmlDeviceGetClockInfo, meter->whole, NV_CLOCK_SM, &megahertz) ? megahertz : 1;
    return true;
}

/* The energy counter moves in steps of 0.1 s, which is too coarse for a reading this short. */
static bool read_power(const struct gpu_meter *meter, double *rate, struct activity *activity)
{
    struct nv_utilization rates = {0};
    unsigned milliwatts = 0;
    if (meter->is_instance || !ASK(nvmlDeviceGetPowerUsage, meter->handle, &milliwatts))
        return false;
    *rate = milliwatts;
    if (ASK(nvmlDeviceGetUtilizationRates, meter->handle, &rates))
        activity->busy = rates.gpu;
    return true;
}

bool gpu_meter_work(struct gpu_meter *meter, double *rate, struct activity *activity)
{
    *activity = (struct activity){meter->activity_ms, clock_ms(), NOT_MEASURED, NOT_MEASURED};
    if (!meter->handle || activity->to_ms - activity->from_ms < SHORTEST_SPAN_MS)
        return false;
    meter->activity_ms = activity->to_ms;
    return meter->has_gpm ? read_arithmetic(meter, rate, activity)
                          : read_power(meter, rate, activity);
}

struct gpu_processes gpu_meter_processes(const struct gpu_meter *meter)
{
    static struct nv_process listed[MOST_PROCESSES];
    static struct gpu_process processes[MOST_PROCESSES];
    unsigned count = MOST_PROCESSES;
    if (!meter->handle || !ASK(nvmlDeviceGetComputeRunningProcesses, meter->handle, &count, listed))
        return (struct gpu_processes){processes, NOT_MEASURED};
    for (unsigned i = 0; i < count; i++)
        processes[i] = (struct gpu_process){
            (int)listed[i].pid,
            listed[i].memory == ~0ULL ? NOT_MEASURED : (int)(listed[i].memory / MIB)};
    return (struct gpu_processes){processes, (int)count};
}

int gpu_meter_used_mib(const struct gpu_meter *meter)
{
    struct nv_memory memory = {0};
    return meter->handle && ASK(nvmlDeviceGetMemoryInfo, meter->handle, &memory)
               ? (int)(memory.used / MIB)
               : NOT_MEASURED;
}

bool gpu_meter_is_working(const struct gpu_meter *meter)
{
    struct nv_utilization rates = {0};
    return meter->handle && ASK(nvmlDeviceGetUtilizationRates, meter->handle, &rates) && rates.gpu;
}
