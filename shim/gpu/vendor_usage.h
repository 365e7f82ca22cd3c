/* The part of NVML that tells how hard a GPU works. Only the command calls it. See vendor.h. */
#ifndef GPUAFFINITY_VENDOR_USAGE_H
#define GPUAFFINITY_VENDOR_USAGE_H

#include "vendor.h"

enum {
    NV_UTILIZATION_SAMPLES = 1,
    NV_GPM_VERSION = 1,
    NV_GPM_BUSY = 1,
    NV_GPM_SMS = 2,
    NV_GPM_INTEGER = 4,
    NV_GPM_TENSOR = 5,
    NV_GPM_FP64 = 11,
    NV_GPM_FP32 = 12,
    NV_GPM_FP16 = 13,
    NV_CLOCK_SM = 1,
    NV_GPM_MOST_METRICS = 1024
};

struct nv_sample {
    unsigned long long stamp;
    unsigned value, rest_of_union;
};

struct nv_utilization {
    unsigned gpu, memory;
};

struct nv_gpm_support {
    unsigned version, is_supported;
};

struct nv_gpm_metric {
    unsigned id;
    int result;
    double value;
    char *names[3];
};

/* NVML's own array grows with its versions, so this one is longer than any. */
struct nv_gpm_request {
    unsigned version, count;
    void *first, *second;
    struct nv_gpm_metric metrics[NV_GPM_MOST_METRICS];
};

#define USAGE_NVML_FUNCTIONS(X)                                                 \
    X(nvmlDeviceGetHandleByUUID, const char *, void **)                         \
    X(nvmlDeviceGetSamples, void *, int, unsigned long long, int *, unsigned *, \
      struct nv_sample *)                                                       \
    X(nvmlDeviceGetUtilizationRates, void *, struct nv_utilization *)           \
    X(nvmlDeviceGetClockInfo, void *, int, unsigned *)                          \
    X(nvmlDeviceGetPowerUsage, void *, unsigned *)                              \
    X(nvmlDeviceGetTotalEnergyConsumption, void *, unsigned long long *)        \
    X(nvmlGpmQueryDeviceSupport, void *, struct nv_gpm_support *)               \
    X(nvmlGpmSampleAlloc, void **)                                              \
    X(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, void *, void **)            \
    X(nvmlGpmMigSampleGet, void *, unsigned, void *)                            \
    X(nvmlGpmSampleGet, void *, void *)                                         \
    X(nvmlGpmMetricsGet, void *)

#endif
