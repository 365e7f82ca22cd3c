/* A stand-in for libcuda.so.1. tests/programs/conformance.c holds it against the real one. */
#include "include/cuda.h"
#include "mps_client.h"
#include "visible.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct context {
    atomic_bool active;
    bool occupies;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sim_view view;
static atomic_int started_in; /* a process id: a forked child finds its parent's */
static struct context contexts[SIM_MOST_DEVICES];
static _Thread_local struct context *current;

static int state(void)
{
    return getenv("SIM_STUB") ? 34 : started_in == getpid() ? 0 : 3;
}

#define ENTER(device)                               \
    do {                                            \
        SIM_MAY_FAIL();                             \
        if (state())                                \
            return state();                         \
        if ((device) < 0 || (device) >= view.count) \
            return 101;                             \
    } while (0)

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void keep_lock_usable_after_fork(void)
{
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

int cuInit(unsigned flags)
{
    SIM_MAY_FAIL();
    if (flags || started_in || getenv("SIM_STUB"))
        return flags ? 1 : state();
    int result = 0;
    take_lock();
    if (!started_in) {
        result = sim_read_view(&view, true);
        for (int i = 0; i < view.count; i++)
            if (sim_lists("SIM_WRONG_GPU", view.devices[i]->gpu))
                view.devices[i] = sim_machine()->devices;
        sim_record("init", NULL);
        started_in = result ? 0 : getpid();
    }
    drop_lock();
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
    *count = view.count;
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
    const char *text = (view.devices[device] - view.devices[device]->instance - 1)->uuid + 3;
    for (size_t i = 0; i < sizeof uuid->bytes; i++, text += 2) {
        text += *text == '-';
        uuid->bytes[i] = (unsigned char)strtol((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
    return 0;
}

int cuDeviceGetPCIBusId(char *text, int size, int device)
{
    ENTER(device);
    snprintf(text, size, "%s", view.devices[device]->pci);
    return 0;
}

int cuDeviceGetName(char *text, int size, int device)
{
    ENTER(device);
    snprintf(text, size, "%s", sim_name());
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    ENTER(device);
    *value = attribute == CU_ATTRIBUTE_COMPUTE_MODE  ? view.devices[device]->compute_mode
             : attribute == CU_ATTRIBUTE_MPS_ENABLED ? view.under_mps
                                                     : 1;
    return 0;
}

int cuMemSetAccess(void *memory, size_t size, const struct rt_access *accesses, size_t count)
{
    (void)memory, (void)size;
    ENTER(accesses[count - 1].location.id);
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    ENTER(device);
    const struct sim_device *gpu = view.devices[device];
    struct context *primary = &contexts[device];
    if (gpu->compute_mode == COMPUTE_PROHIBITED)
        return 999;
    take_lock();
    struct sim_mps_message daemon = {.verb = SIM_MPS_CONTEXT, .gpu = gpu->gpu};
    if (view.under_mps && !primary->occupies && sim_mps_ask(&daemon) && !daemon.result)
        sim_record("client", gpu->label);
    if (daemon.result) {
        drop_lock();
        return daemon.result;
    }
    primary->occupies = primary->occupies ||
                        sim_occupy(gpu, gpu->compute_mode == COMPUTE_EXCLUSIVE && !view.under_mps);
    if (primary->occupies && !atomic_exchange(&primary->active, true))
        sim_record("context", gpu->label);
    drop_lock();
    *context = primary;
    return primary->active ? 0 : 46;
}

int cuDevicePrimaryCtxReset_v2(int device)
{
    ENTER(device);
    contexts[device].active = false;
    return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active)
{
    ENTER(device);
    *flags = 0;
    *active = contexts[device].active;
    return 0;
}

int cuCtxGetCurrent(void **context)
{
    ENTER(0);
    *context = current;
    return 0;
}

int cuCtxSetCurrent(void *context)
{
    ENTER(0);
    current = context;
    return 0;
}

/* One level is all that the tests need. */
static _Thread_local struct context *below;

int cuCtxPushCurrent_v2(void *context)
{
    ENTER(0);
    below = current;
    current = context;
    return 0;
}

int cuCtxPopCurrent_v2(void **context)
{
    ENTER(0);
    *context = current;
    current = below;
    return 0;
}

/* A device has one context here, which stands for a created one too. */
int cuCtxCreate_v2(void **context, unsigned flags, int device)
{
    int result = flags ? 1 : cuDevicePrimaryCtxRetain(context, device);
    return result ? result : cuCtxPushCurrent_v2(*context);
}

int cuCtxGetDevice(int *device)
{
    ENTER(0);
    if (current)
        *device = (int)(current - contexts);
    return current ? 0 : 201;
}

int cuCtxGetApiVersion(void *context, unsigned *version)
{
    ENTER(0);
    *version = 3020;
    return context && ((struct context *)context)->active ? 0 : 201;
}

const char *simCurrentGpu(void)
{
    return !state() && current && current->active ? view.devices[current - contexts]->label : NULL;
}

int cuMemAlloc_v2(void **memory, size_t size)
{
    ENTER(0);
    if (!simCurrentGpu())
        return 201;
    sim_record("work", simCurrentGpu());
    *memory = malloc(size);
    return *memory ? 0 : 2;
}

int cuMemFree_v2(void *memory)
{
    free(memory);
    return 0;
}

/* The real runtime gets this handle through a private table, without making the context. */
int simPrimaryContext(void **context, int device)
{
    ENTER(device);
    *context = &contexts[device];
    return 0;
}

/* Not through dlsym, where the library under test would see a look-up that the real
 * driver lacks. */
int cuGetProcAddress_v2(const char *name, void **function, int version, unsigned long flags,
                        int *status)
{
#define OFFER(offered, ...)          \
    if (strcmp(name, #offered) == 0) \
        *function = (void *)offered; /* NOLINT(bugprone-macro-parentheses) */
#define OFFER_V2(offered)            \
    if (strcmp(name, #offered) == 0) \
        *function = (void *)offered##_v2;
    (void)flags;
    *function = NULL;
    DRIVER_FUNCTIONS(OFFER)
    MORE_DRIVER_FUNCTIONS(OFFER)
    OFFER(simPrimaryContext, )
    OFFER_V2(cuMemAlloc)
    OFFER_V2(cuMemFree)
    OFFER_V2(cuCtxCreate)
    OFFER_V2(cuCtxPushCurrent)
    OFFER_V2(cuDevicePrimaryCtxReset)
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
