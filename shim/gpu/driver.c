#include "driver.h"

#include "util/loader.h"
#include "util/text.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>

#define DRIVER_LIBRARY "libcuda.so.1"

static _Thread_local bool starting;

/* So that a thread that races with driver_list does not blame the program. */
static atomic_bool started_here;

struct explanation {
    const char *cause, *advice, *settings;
};

static struct explanation explain(int result)
{
    if (result >= CU_MPS_CONNECTION_FAILED && result <= CU_MPS_MAX_CONNECTIONS)
        return (struct explanation){"MPS refused this process",
                                    "check its daemon or run fewer ranks per GPU", "mps = keep"};
    switch (result) {
    case CU_OUT_OF_MEMORY:
        return (struct explanation){"the GPU's memory is full", "run fewer ranks per GPU",
                                    "context = lazy"};
    case CU_DEVICE_UNAVAILABLE:
        return (struct explanation){"the GPU is in exclusive mode and another process has taken it",
                                    "run one rank per GPU", "mps = auto"};
    case CU_NO_DEVICE:
        return (struct explanation){
            "the driver finds no GPU where NVML did",
            "check CUDA_VISIBLE_DEVICES and the job's access to /dev/nvidia*", NULL};
    case CU_NOT_FOUND:
        return (struct explanation){"libcuda.so.1 lacks this function",
                                    "install a driver for CUDA 11 or later", NULL};
    case CU_SYSTEM_NOT_READY:
        return (struct explanation){"the system is not ready", "have nvidia-fabricmanager started",
                                    NULL};
    case CU_DRIVER_MISMATCH:
        return (struct explanation){"libcuda.so.1 does not match the kernel's driver",
                                    "check LD_LIBRARY_PATH, or have the node rebooted", NULL};
    default:
        return (struct explanation){"the driver is unwell", "check the node with nvidia-smi", NULL};
    }
}

bool driver_check(struct diagnostics *diagnostics, enum diagnostic_scope scope,
                  const char *function, int result)
{
    if (result == CU_OK)
        return true;
    char cause[256];
    struct explanation explanation = explain(result);
    snprintf(cause, sizeof cause, "%s failed with CUDA error %d: %s", function, result,
             explanation.cause);
    diagnostics_prescribe(
        diagnostics, scope, "driver-failed", cause,
        (struct cure){.settings = explanation.settings, .advice = explanation.advice});
    return false;
}

static void load_functions(struct driver *table, void *handle)
{
    DRIVER_FUNCTIONS(VENDOR_LOAD)
    OPTIONAL_DRIVER_FUNCTIONS(VENDOR_LOAD)
}

bool driver_has_started(void)
{
    void *handle = dlopen(DRIVER_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle)
        return false;
    int (*get_count)(int *count) = (int (*)(int *))loader_symbol(handle, "cuDeviceGetCount");
    bool has_started = get_count && get_count(&(int){0}) == CU_OK && !started_here;
    dlclose(handle);
    return has_started;
}

void driver_open(struct arena *arena, struct driver *driver, struct diagnostics *diagnostics)
{
    *driver = (struct driver){.state = DRIVER_ABSENT};
    void *handle = loader_open(arena, DRIVER_LIBRARY, diagnostics);
    if (!handle)
        return;
    load_functions(driver, handle);

    int count = 0, result = DRIVER_CALL(driver, cuDeviceGetCount, &count);
    driver->state = result == CU_STUB_LIBRARY ? DRIVER_STUB : DRIVER_PRESENT;
    if (result != CU_STUB_LIBRARY && result != CU_NOT_INITIALIZED && result != CU_NO_DEVICE)
        driver_check(diagnostics, SCOPE_NODE, "cuDeviceGetCount", result);
}

int driver_start(const struct driver *driver, struct diagnostics *diagnostics)
{
    started_here = true;
    starting = true;
    int result = DRIVER_CALL(driver, cuInit, 0);
    starting = false;
    if (result != CU_NO_DEVICE)
        driver_check(diagnostics, SCOPE_GPU_RANKS, "cuInit", result);
    return result;
}

bool driver_was_started_by_us(void)
{
    return started_here;
}

bool driver_is_being_started(void)
{
    return starting;
}

static const char *format_uuid(struct arena *arena, const struct cu_uuid *uuid)
{
    struct text text = text_new(arena);
    text_add(&text, "GPU");
    for (int i = 0; i < COUNT_OF(uuid->bytes); i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text_printf(&text, "%s%02x", starts_group ? "-" : "", uuid->bytes[i]);
    }
    return text.data;
}

struct gpu driver_describe(struct arena *arena, const struct driver *driver, int ordinal,
                           struct diagnostics *diagnostics)
{
    struct gpu gpu = {.index = -1};
    struct cu_uuid uuid = {0};
    char text[NV_TEXT_SIZE] = "";
    if (DRIVER_TRY(diagnostics, SCOPE_NODE, driver, cuDeviceGetUuid, &uuid, ordinal))
        gpu.uuid = format_uuid(arena, &uuid);
    if (DRIVER_TRY(diagnostics, SCOPE_NODE, driver, cuDeviceGetPCIBusId, text, sizeof text - 1,
                   ordinal))
        gpu.pci = gpu_pci_address(arena, text);
    if (DRIVER_TRY(diagnostics, SCOPE_NODE, driver, cuDeviceGetName, text, sizeof text - 1,
                   ordinal))
        gpu.name = arena_strndup(arena, text, sizeof text);
    DRIVER_TRY(diagnostics, SCOPE_NODE, driver, cuDeviceGetAttribute, &gpu.compute_mode,
               CU_ATTRIBUTE_COMPUTE_MODE, ordinal);
    return gpu;
}

struct gpu_list driver_list(struct arena *arena, const struct driver *driver,
                            struct diagnostics *diagnostics)
{
    struct gpu_list gpus = {0};
    int count = 0;
    if (driver_start(driver, diagnostics) != CU_OK ||
        !DRIVER_TRY(diagnostics, SCOPE_NODE, driver, cuDeviceGetCount, &count))
        return gpus;
    for (int i = 0; i < count; i++)
        ARENA_PUSH(arena, gpus.items, gpus.count, driver_describe(arena, driver, i, diagnostics));
    for (int i = 0; i < count; i++) {
        struct gpu *gpu = &gpus.items[i];
        gpu->entry = arena_printf(arena, "%d", i);
        gpu->index = 0;
        for (int j = 0; j < count; j++) {
            int order = gpu_compare_pci(gpus.items[j].pci, gpu->pci);
            gpu->index += order < 0 || (order == 0 && j < i);
        }
    }
    return gpus;
}
