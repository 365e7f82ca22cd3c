/* A stand-in for libcuda.so.1. tests/programs/conformance.c holds it against the real one. */
#include "driver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
struct sim_view sim_view;
static atomic_int started_in; /* a process id: a forked child finds its parent's */

int sim_state(void)
{
    return getenv("SIM_STUB") ? 34 : started_in == getpid() ? 0 : 3;
}

void sim_lock(void)
{
    pthread_mutex_lock(&lock);
}

void sim_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void keep_lock_usable_after_fork(void)
{
    pthread_atfork(sim_lock, sim_unlock, sim_unlock);
}

int cuInit(unsigned flags)
{
    SIM_MAY_FAIL();
    if (flags || started_in || getenv("SIM_STUB"))
        return flags ? 1 : sim_state();
    int result = 0;
    sim_lock();
    if (!started_in) {
        result = sim_read_view(&sim_view, true);
        for (int i = 0; i < sim_view.count; i++)
            if (sim_lists("SIM_WRONG_GPU", sim_view.devices[i]->gpu))
                sim_view.devices[i] = sim_machine()->devices;
        sim_record("init", NULL);
        started_in = result ? 0 : getpid();
    }
    sim_unlock();
    return result;
}

int cuDriverGetVersion(int *version)
{
    *version = sim_driver_version();
    return getenv("SIM_STUB") ? 34 : 0;
}

int cuDeviceGetCount(int *count)
{
    ENTER(0);
    *count = sim_view.count;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    ENTER(ordinal);
    *device = ordinal;
    return 0;
}

int cuDeviceGetUuid(struct cu_uuid *uuid, int device)
{
    ENTER(device);
    const char *text =
        (sim_view.devices[device] - sim_view.devices[device]->instance - 1)->uuid + 3;
    for (size_t i = 0; i < sizeof uuid->bytes; i++, text += 2) {
        text += *text == '-';
        uuid->bytes[i] = (unsigned char)strtol((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
    return 0;
}

int cuDeviceGetPCIBusId(char *text, int size, int device)
{
    ENTER(device);
    snprintf(text, size, "%s", sim_view.devices[device]->pci);
    return 0;
}

int cuDeviceGetName(char *text, int size, int device)
{
    ENTER(device);
    snprintf(text, size, "%s", sim_name(sim_view.devices[device]));
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    ENTER(device);
    const struct sim_device *gpu = sim_view.devices[device];
    *value = attribute == CU_ATTRIBUTE_COMPUTE_MODE  ? gpu->compute_mode
             : attribute == CU_ATTRIBUTE_MPS_ENABLED ? sim_view.under_mps
             : attribute == CU_ATTRIBUTE_PCI_BUS ? (int)strtol(gpu->pci + strlen("0000:"), NULL, 16)
             : attribute == CU_ATTRIBUTE_MAJOR   ? sim_number("SIM_GENERATION", 9)
             : attribute == CU_ATTRIBUTE_MINOR   ? 0
             : attribute == CU_ATTRIBUTE_WARP_SIZE ? 32
                                                   : 1;
    return 0;
}

/* The stand-in runtime has other ways to what is private. */
int cuGetExportTable(const void **table, const struct cu_uuid *name)
{
    (void)name;
    *table = NULL;
    return CU_NOT_FOUND;
}

/* Not through dlsym, where the library under test would see a look-up that the real
 * driver lacks. */
int cuGetProcAddress_v2(const char *name, void **function, int version, unsigned long flags,
                        int *status)
{
#define OFFER(offered, ...)          \
    if (strcmp(name, #offered) == 0) \
        *function = (void *)offered; /* NOLINT(bugprone-macro-parentheses) */
#define OFFER_V2(offered, since)                           \
    if (strcmp(name, #offered) == 0 && version >= (since)) \
        *function = (void *)offered##_v2;
    (void)flags;
    *function = NULL;
    DRIVER_FUNCTIONS(OFFER)
    MORE_DRIVER_FUNCTIONS(OFFER)
    OFFER(cuDriverGetVersion, )
    OFFER_V2(cuMemAlloc, 3020)
    OFFER_V2(cuMemFree, 3020)
    OFFER_V2(cuCtxCreate, 3020)
    OFFER_V2(cuCtxPushCurrent, 4000)
    OFFER_V2(cuCtxPopCurrent, 4000)
    OFFER_V2(cuDevicePrimaryCtxRelease, 11000)
    OFFER_V2(cuDevicePrimaryCtxReset, 11000)
    OFFER_V2(cuDevicePrimaryCtxSetFlags, 11000)
    OFFER_V2(cuMemPrefetchAsync, 12020)
    if (strcmp(name, "cuGetProcAddress") == 0)
        *function = version >= 12000 ? (void *)cuGetProcAddress_v2 : (void *)cuGetProcAddress;
    if (status)
        *status = !*function;
    return 0;
}

int cuGetProcAddress(const char *name, void **function, int version, unsigned long flags)
{
    cuGetProcAddress_v2(name, function, version, flags, NULL);
    return *function ? 0 : 500;
}
