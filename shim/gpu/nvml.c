#include "nvml.h"

#include "util/loader.h"
#include "util/text.h"
#include "vendor.h"

#include <stdatomic.h>
#include <stdlib.h>

struct nvml {
    NVML_FUNCTIONS(VENDOR_MEMBER)
    OPTIONAL_NVML_FUNCTIONS(VENDOR_MEMBER)
    struct arena *arena;
    unsigned extras;
    struct diagnostics *diagnostics;
    bool failed;
};

static int (*_Atomic shut_down)(void);
static atomic_int open_count;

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
    unsigned part = 0;
    if (gpu.is_instance && CALL(nvml, nvmlDeviceGetGpuInstanceId, handle, &part) == NV_OK)
        gpu.gpu_instance = (int)part + 1;
    if (ASK(nvml, nvmlDeviceGetName, handle, text, sizeof text))
        gpu.name = arena_strndup(arena, text, sizeof text);
    /* As in "A100 MIG 3g.20gb", or "A100 MIG 1c.3g.20gb" for a part of that. */
    const char *profile = gpu.is_instance && gpu.name ? strstr(gpu.name, "MIG ") : NULL;
    if (profile)
        text_take_number(&(const char *){profile + strlen("MIG ")}, &gpu.slices);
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
    instance.all_slices = (int)most;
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
    CALL(nvml, nvmlDeviceGetCudaComputeCapability, device.handle, &gpu.generation, &(int){0});
    gpu.in_mig_mode =
        ASK(nvml, nvmlDeviceGetMigMode, device.handle, &mode, &pending) && mode == NV_MIG_ENABLED;
    gpu = describe(nvml, device.handle, gpu);
    ARENA_PUSH(nvml->arena, gpus->items, gpus->count, gpu);
    if (gpu.in_mig_mode)
        add_instances(nvml, device.handle, gpu, gpus);
}

static void add_lost_gpu(struct nvml *nvml, int index, struct gpu_list *gpus)
{
    ARENA_PUSH(nvml->arena, gpus->items, gpus->count,
               (struct gpu){.index = index, .is_lost = true});
    diagnostics_warn(
        nvml->diagnostics, SCOPE_NODE, "gpu-lost",
        arena_printf(nvml->arena, "NVML says that GPU %d is lost, so no rank gets it", index),
        "have the node checked and reset");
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
    bool *is_lost = arena_alloc(nvml->arena, count, sizeof *is_lost); /* by position */
    int healthy = 0, positions = 0;
    for (unsigned i = 0; i < count; i++) {
        struct device *device = &devices[healthy];
        struct nv_pci pci = {0};
        char uuid[NV_TEXT_SIZE];
        int result = CALL(nvml, nvmlDeviceGetHandleByIndex_v2, i, &device->handle);
        if (result == NV_GPU_IS_LOST ||
            (result == NV_OK &&
             CALL(nvml, nvmlDeviceGetUUID, device->handle, uuid, sizeof uuid) == NV_GPU_IS_LOST)) {
            is_lost[positions++] = true;
        } else if (result != NV_NO_PERMISSION &&
                   need(nvml, "nvmlDeviceGetHandleByIndex_v2", result)) {
            if (ASK(nvml, nvmlDeviceGetPciInfo_v3, device->handle, &pci))
                device->pci = gpu_pci_address(nvml->arena, pci.bus_id);
            healthy++;
            positions++;
        }
    }
    if (positions && !healthy) { /* more likely NVML's own failure; the driver will tell */
        int result = CALL(nvml, nvmlDeviceGetHandleByIndex_v2, 0, &devices->handle);
        need(nvml, result == NV_GPU_IS_LOST ? "nvmlDeviceGetHandleByIndex_v2" : "nvmlDeviceGetUUID",
             NV_GPU_IS_LOST);
        return;
    }
    qsort(devices, healthy, sizeof *devices, by_pci);
    for (int index = 0; index < positions; index++) {
        if (is_lost[index])
            add_lost_gpu(nvml, index, gpus);
        else
            add_gpu(nvml, *devices++, index, gpus);
    }
}

static void load_functions(struct nvml *table, void *handle)
{
    NVML_FUNCTIONS(VENDOR_LOAD)
    OPTIONAL_NVML_FUNCTIONS(VENDOR_LOAD)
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
    char version[NV_TEXT_SIZE];
    if (extras & NVML_VERSION &&
        CALL(&nvml, nvmlSystemGetDriverVersion, version, sizeof version) == NV_OK)
        gpus->driver_version = arena_strndup(arena, version, sizeof version);
    if (extras & NVML_STAY_OPEN && nvml.nvmlShutdown) {
        shut_down = nvml.nvmlShutdown;
        open_count++;
    } else {
        ASK(&nvml, nvmlShutdown, );
    }
    return nvml.failed ? NVML_CANNOT_TELL : NVML_LISTED;
}

void nvml_close(struct diagnostics *diagnostics)
{
    struct arena arena = {0};
    struct nvml nvml = {.arena = &arena, .diagnostics = diagnostics, .nvmlShutdown = shut_down};
    for (int left = atomic_exchange(&open_count, 0); left > 0; left--)
        ASK(&nvml, nvmlShutdown, );
    arena_free(&arena);
}
