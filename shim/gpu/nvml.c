#include "nvml.h"

#include "util/loader.h"
#include "vendor.h"

#include <stdlib.h>

struct nvml {
    NVML_FUNCTIONS(VENDOR_MEMBER)
    struct arena *arena;
    unsigned extras;
    struct diagnostics *diagnostics;
    bool failed;
};

struct device {
    void *handle;
    const char *pci;
};

#define CALL(nvml, function, ...) \
    ((nvml)->function ? (nvml)->function(__VA_ARGS__) : NV_FUNCTION_NOT_FOUND)

/* Without the answer to a NEED, GPUs could be miscounted or misnamed. An ASK only adds detail. */
#define NEED(nvml, function, ...) need(nvml, #function, CALL(nvml, function, __VA_ARGS__))
#define ASK(nvml, function, ...) ask(nvml, #function, CALL(nvml, function, __VA_ARGS__))

static bool ask(struct nvml *nvml, const char *function, int result)
{
    bool is_missing = result == NV_FUNCTION_NOT_FOUND;
    if (result != NV_OK && result != NV_NOT_SUPPORTED)
        diagnostics_warn(nvml->diagnostics, SCOPE_NODE, "nvml-failed",
                         arena_printf(nvml->arena, "%s failed with NVML error %d: %s", function,
                                      result,
                                      is_missing ? "libnvidia-ml.so.1 lacks this function"
                                                 : "GPUs cannot be listed in full"),
                         is_missing ? "install a driver for CUDA 11 or later"
                                    : "check the node with nvidia-smi");
    return result == NV_OK;
}

static bool need(struct nvml *nvml, const char *function, int result)
{
    nvml->failed |= result != NV_OK;
    return ask(nvml, function, result);
}

static struct gpu describe(struct nvml *nvml, void *handle, struct gpu gpu)
{
    struct arena *arena = nvml->arena;
    char text[NV_TEXT_SIZE] = "";
    struct nv_memory memory = {0};
    if (NEED(nvml, nvmlDeviceGetUUID, handle, text, sizeof text))
        gpu.uuid = arena_strndup(arena, text, sizeof text);
    if (ASK(nvml, nvmlDeviceGetName, handle, text, sizeof text))
        gpu.name = arena_strndup(arena, text, sizeof text);
    if (nvml->extras & NVML_MEMORY && !gpu.in_mig_mode &&
        ASK(nvml, nvmlDeviceGetMemoryInfo, handle, &memory))
        gpu.memory = memory.total;
    if (nvml->extras & NVML_BUSY && !gpu.in_mig_mode) {
        /* With no room for the list, the result alone tells whether it is empty. */
        int result = CALL(nvml, nvmlDeviceGetComputeRunningProcesses, handle, &(unsigned){0}, NULL);
        gpu.busy = result == NV_INSUFFICIENT_SIZE;
        if (!gpu.busy && result != NV_NO_PERMISSION)
            ask(nvml, "nvmlDeviceGetComputeRunningProcesses", result);
    }
    return gpu;
}

static void add_instances(struct nvml *nvml, void *handle, struct gpu instance,
                          struct gpu_list *gpus)
{
    unsigned most = 0;
    instance.in_mig_mode = false;
    instance.is_instance = true;
    NEED(nvml, nvmlDeviceGetMaxMigDeviceCount, handle, &most);
    for (unsigned i = 0; i < most; i++) {
        void *part = NULL;
        int result = CALL(nvml, nvmlDeviceGetMigDeviceHandleByIndex, handle, i, &part);
        if (result != NV_NOT_FOUND && result != NV_NO_PERMISSION &&
            need(nvml, "nvmlDeviceGetMigDeviceHandleByIndex", result))
            ARENA_PUSH(nvml->arena, gpus->items, gpus->count, describe(nvml, part, instance));
    }
}

static void add_gpu(struct nvml *nvml, struct device device, int index, struct gpu_list *gpus)
{
    struct gpu gpu = {.index = index, .pci = device.pci};
    unsigned mode = 0, pending = 0;
    ASK(nvml, nvmlDeviceGetComputeMode, device.handle, &gpu.compute_mode);
    gpu.in_mig_mode =
        ASK(nvml, nvmlDeviceGetMigMode, device.handle, &mode, &pending) && mode == NV_MIG_ENABLED;
    gpu = describe(nvml, device.handle, gpu);
    ARENA_PUSH(nvml->arena, gpus->items, gpus->count, gpu);
    if (gpu.in_mig_mode)
        add_instances(nvml, device.handle, gpu, gpus);
}

static int by_pci(const void *a, const void *b)
{
    return gpu_compare_pci(((const struct device *)a)->pci, ((const struct device *)b)->pci);
}

static void list_devices(struct nvml *nvml, struct gpu_list *gpus)
{
    unsigned count = 0;
    if (!NEED(nvml, nvmlDeviceGetCount_v2, &count))
        return;
    struct device *devices = arena_alloc(nvml->arena, count, sizeof *devices);
    int reachable = 0;
    for (unsigned i = 0; i < count; i++) {
        struct device *device = &devices[reachable];
        struct nv_pci pci = {0};
        int result = CALL(nvml, nvmlDeviceGetHandleByIndex_v2, i, &device->handle);
        if (result == NV_NO_PERMISSION || !need(nvml, "nvmlDeviceGetHandleByIndex_v2", result))
            continue;
        if (ASK(nvml, nvmlDeviceGetPciInfo_v3, device->handle, &pci))
            device->pci = gpu_pci_address(nvml->arena, pci.bus_id);
        reachable++;
    }
    qsort(devices, reachable, sizeof *devices, by_pci);
    for (int i = 0; i < reachable; i++)
        add_gpu(nvml, devices[i], i, gpus);
}

static void load_functions(struct nvml *table, void *handle)
{
    NVML_FUNCTIONS(VENDOR_LOAD)
}

enum nvml_answer nvml_list(struct arena *arena, struct gpu_list *gpus, unsigned extras,
                           struct diagnostics *diagnostics)
{
    struct nvml nvml = {.arena = arena, .extras = extras, .diagnostics = diagnostics};
    *gpus = (struct gpu_list){0};
    void *handle = loader_open(arena, "libnvidia-ml.so.1", diagnostics);
    if (!handle)
        return NVML_CANNOT_TELL;
    load_functions(&nvml, handle);

    int result = CALL(&nvml, nvmlInit_v2, );
    if (result == NV_DRIVER_NOT_LOADED)
        return NVML_NO_DRIVER;
    if (result == NV_LIBRARY_NOT_FOUND || !need(&nvml, "nvmlInit_v2", result))
        return NVML_CANNOT_TELL;
    list_devices(&nvml, gpus);
    if (!(extras & NVML_BEFORE_EXEC))
        ASK(&nvml, nvmlShutdown, );
    return nvml.failed ? NVML_CANNOT_TELL : NVML_LISTED;
}
