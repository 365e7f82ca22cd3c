/* A stand-in for libnvidia-ml.so.1. */
#include "include/cuda.h"
#include "memory.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_int users;

#define ENTER()         \
    do {                \
        SIM_MAY_FAIL(); \
        if (!users)     \
            return 1;   \
    } while (0)

static const struct sim_device *device_of(void *handle)
{
    return handle;
}

int nvmlInit_v2(void)
{
    SIM_MAY_FAIL();
    const char *delay = getenv("SIM_NVML_DELAY_MS");
    if (delay)
        usleep(1000 * strtol(delay, NULL, 10));
    void *driver = dlopen("libcuda.so.1", RTLD_NOW); /* takes the loader's lock */
    if (getenv("SIM_NVML_CALLS_CUINIT") && driver)
        ((int (*)(unsigned))dlsym(driver, "cuInit"))(0);
    users++;
    return 0;
}

int nvmlShutdown(void)
{
    ENTER();
    users--;
    sim_record("nvml-shutdown", NULL);
    return 0;
}

int nvmlSystemGetDriverVersion(char *text, unsigned size)
{
    ENTER();
    snprintf(text, size, "580.1.02");
    return 0;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    ENTER();
    *count = 0;
    for (int i = 0; i < sim_machine()->count; i++)
        *count += sim_machine()->devices[i].instance < 0;
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **handle)
{
    ENTER();
    unsigned count = 0;
    nvmlDeviceGetCount_v2(&count);
    for (int i = 0; i < sim_machine()->count; i++) {
        const struct sim_device *device = &sim_machine()->devices[i];
        if (device->gpu == (int)(getenv("SIM_NVML_REVERSED") ? count - 1 - index : index)) {
            *handle = (void *)device;
            return device->denied                       ? NV_NO_PERMISSION
                   : sim_lists("SIM_LOST", device->gpu) ? NV_GPU_IS_LOST
                                                        : 0;
        }
    }
    return 2;
}

int nvmlDeviceGetUUID(void *handle, char *text, unsigned size)
{
    ENTER();
    snprintf(text, size, "%s", device_of(handle)->uuid);
    return 0;
}

int nvmlDeviceGetName(void *handle, char *text, unsigned size)
{
    ENTER();
    snprintf(text, size, "%s%s", sim_name(device_of(handle)),
             device_of(handle)->instance < 0 ? "" : " MIG 1g.10gb");
    return 0;
}

int nvmlDeviceGetPciInfo_v3(void *handle, struct nv_pci *pci)
{
    ENTER();
    snprintf(pci->bus_id, sizeof pci->bus_id, "0000%s", device_of(handle)->pci);
    return 0;
}

int nvmlDeviceGetComputeMode(void *handle, int *mode)
{
    ENTER();
    *mode = device_of(handle)->compute_mode;
    return 0;
}

int nvmlDeviceGetMemoryInfo(void *handle, struct nv_memory *memory)
{
    ENTER();
    memory->total = (unsigned long long)sim_memory_mib(device_of(handle)) << 20;
    memory->used = (unsigned long long)sim_number("SIM_UNLISTED_MIB", 0) << 20;
    struct nv_process processes[256];
    unsigned count = sizeof processes / sizeof *processes;
    for (bool is_listed = !nvmlDeviceGetComputeRunningProcesses(handle, &count, processes);
         is_listed && count;)
        memory->used += processes[--count].memory;
    return 0;
}

int nvmlDeviceGetMigMode(void *handle, unsigned *mode, unsigned *pending)
{
    ENTER();
    *mode = *pending = device_of(handle)->instances > 0;
    return 0;
}

int nvmlDeviceGetMaxMigDeviceCount(void *handle, unsigned *count)
{
    ENTER();
    (void)handle;
    *count = 7;
    return 0;
}

/* Instances sit at the last indices, so that a caller must skip the empty ones. */
int nvmlDeviceGetMigDeviceHandleByIndex(void *handle, unsigned index, void **instance)
{
    ENTER();
    int place = (int)index - (7 - device_of(handle)->instances);
    if (place < 0)
        return NV_NOT_FOUND;
    *instance = (void *)(device_of(handle) + 1 + place);
    return 0;
}

int nvmlDeviceGetGpuInstanceId(void *handle, unsigned *id)
{
    ENTER();
    *id = getenv("SIM_MIG_ONE_GPU_INSTANCE") ? 0 : device_of(handle)->instance;
    return 0;
}

int nvmlDeviceGetCudaComputeCapability(void *handle, int *major, int *minor)
{
    ENTER();
    (void)handle;
    *major = sim_number("SIM_GENERATION", 9);
    *minor = 0;
    return 0;
}
