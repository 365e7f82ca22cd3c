#include "driver.h"

#include "loader.h"
#include "text.h"

#include <stdatomic.h>

static _Thread_local bool starting;

/* So that a thread that races with driver_list does not blame the program. */
static atomic_bool started_here;

static const char *advice(int result)
{
    if (result >= CU_MPS_CONNECTION_FAILED && result <= CU_MPS_MAX_CONNECTIONS)
        return "MPS refused this process; check its daemon, or run fewer ranks per GPU";
    switch (result) {
    case CU_OUT_OF_MEMORY:
        return "the GPU's memory is full; run fewer ranks per GPU, or set context = lazy";
    case CU_DEVICE_UNAVAILABLE:
        return "the GPU is in exclusive mode and another process has taken it; run one rank per "
               "GPU, set policy = first-free, or start MPS";
    case CU_NO_DEVICE:
        return "the driver finds no GPU where NVML did; check CUDA_VISIBLE_DEVICES and the job's "
               "access to /dev/nvidia*";
    case CU_NOT_FOUND:
        return "libcuda.so.1 lacks this function; install a driver for CUDA 11 or later";
    case CU_SYSTEM_NOT_READY:
        return "the system is not ready; have nvidia-fabricmanager started";
    case CU_DRIVER_MISMATCH:
        return "libcuda.so.1 does not match the kernel's driver; check LD_LIBRARY_PATH, or have "
               "the "
               "node rebooted";
    default:
        return "the driver is unwell; check the node with nvidia-smi";
    }
}

bool driver_check(struct notes *notes, enum note_kind kind, const char *function, int result)
{
    if (result != CU_OK)
        notes_add(notes, kind, "%s failed with CUDA error %d: %s", function, result,
                  advice(result));
    return result == CU_OK;
}

static void load_functions(struct driver *table, void *handle)
{
    DRIVER_FUNCTIONS(VENDOR_LOAD)
}

void driver_open(struct driver *driver, struct notes *notes)
{
    *driver = (struct driver){.state = DRIVER_ABSENT};
    void *handle = loader_open("libcuda.so.1", notes);
    if (!handle)
        return;
    load_functions(driver, handle);

    int count = 0, result = DRIVER_CALL(driver, cuDeviceGetCount, &count);
    driver->state = result == CU_STUB_LIBRARY          ? DRIVER_STUB
                    : result == CU_OK && !started_here ? DRIVER_STARTED
                                                       : DRIVER_IDLE;
    if (result != CU_STUB_LIBRARY && result != CU_NOT_INITIALIZED && result != CU_NO_DEVICE)
        driver_check(notes, NOTE_NODE, "cuDeviceGetCount", result);
}

int driver_start(const struct driver *driver, struct notes *notes)
{
    started_here = true;
    starting = true;
    int result = DRIVER_CALL(driver, cuInit, 0);
    starting = false;
    if (result != CU_NO_DEVICE)
        driver_check(notes, NOTE_DRIVER, "cuInit", result);
    return result;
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

struct gpu driver_describe(const struct driver *driver, int ordinal, struct notes *notes)
{
    struct gpu gpu = {.index = -1};
    struct cu_uuid uuid = {0};
    char text[NV_TEXT_SIZE] = "";
    if (DRIVER_TRY(notes, NOTE_NODE, driver, cuDeviceGetUuid, &uuid, ordinal))
        gpu.uuid = format_uuid(notes->arena, &uuid);
    if (DRIVER_TRY(notes, NOTE_NODE, driver, cuDeviceGetPCIBusId, text, sizeof text - 1, ordinal))
        gpu.pci = gpu_pci_address(notes->arena, text);
    if (DRIVER_TRY(notes, NOTE_NODE, driver, cuDeviceGetName, text, sizeof text - 1, ordinal))
        gpu.name = arena_strndup(notes->arena, text, sizeof text);
    DRIVER_TRY(notes, NOTE_NODE, driver, cuDeviceGetAttribute, &gpu.compute_mode,
               CU_ATTRIBUTE_COMPUTE_MODE, ordinal);
    return gpu;
}

struct gpus driver_list(const struct driver *driver, struct notes *notes)
{
    struct gpus gpus = {0};
    int count = 0;
    if (driver_start(driver, notes) != CU_OK ||
        !DRIVER_TRY(notes, NOTE_NODE, driver, cuDeviceGetCount, &count))
        return gpus;
    for (int i = 0; i < count; i++)
        ARENA_PUSH(notes->arena, gpus.items, gpus.count, driver_describe(driver, i, notes));
    for (int i = 0; i < count; i++) {
        struct gpu *gpu = &gpus.items[i];
        gpu->entry = arena_printf(notes->arena, "%d", i);
        gpu->index = 0;
        for (int j = 0; j < count; j++) {
            int order = gpu_compare_pci(gpus.items[j].pci, gpu->pci);
            gpu->index += order < 0 || (order == 0 && j < i);
        }
    }
    return gpus;
}
