/* The stand-in driver's contexts, and the calls that work on a device. Each leaves an event in the
 * node's record. */
#include "driver.h"
#include "memory.h"
#include "mps_client.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEEPEST_STACK = 16, KNOWN_ALLOCATIONS = 64, NO_PEER_ACCESS = 217, PEER_NOT_ENABLED = 705 };

/* A primary context's handle is valid before the context is made, and after a reset. */
struct context {
    int device, retains;
    atomic_bool is_made;
    bool reaches[SIM_MOST_DEVICES];
};

static struct context primaries[SIM_MOST_DEVICES];
static struct {
    int contexts, lock;
    bool is_client;
} held[SIM_MOST_DEVICES];
static struct {
    void *memory;
    int device, mib;
} allocations[KNOWN_ALLOCATIONS];
static atomic_uint allocation_count;

static _Thread_local struct context *stack[DEEPEST_STACK];
static _Thread_local int top;

static int note(const char *event, int device)
{
    sim_record(event, sim_view.devices[device]->label);
    return 0;
}

/* If the variable names a file, the call does not return until that exists. */
static void hold(const char *variable)
{
    const char *file = getenv(variable);
    while (file && access(file, F_OK) != 0)
        usleep(2000);
}

static int make(struct context *context)
{
    const struct sim_device *gpu = sim_view.devices[context->device];
    __typeof__(*held) *on_gpu = &held[context->device];
    if (context->is_made)
        return 0;
    if (gpu->compute_mode == COMPUTE_PROHIBITED)
        return 999;
    struct sim_mps_message daemon = {.verb = SIM_MPS_CONTEXT,
                                     .gpu = (int)(gpu - sim_machine()->devices),
                                     .connections = sim_number("CUDA_DEVICE_MAX_CONNECTIONS", 2)};
    if (sim_view.under_mps && !on_gpu->is_client && sim_mps_ask(&daemon) && !daemon.result)
        on_gpu->is_client = !note("client", context->device);
    if (daemon.result)
        return daemon.result;
    if (!on_gpu->contexts &&
        !sim_occupy(gpu, gpu->compute_mode == COMPUTE_EXCLUSIVE && !sim_view.under_mps,
                    &on_gpu->lock))
        return CU_DEVICE_UNAVAILABLE;
    hold("SIM_HOLD_CONTEXT");
    on_gpu->contexts++;
    context->is_made = true;
    return note("context", context->device);
}

static void destroy(struct context *context)
{
    if (!atomic_exchange(&context->is_made, false))
        return;
    note("destroy", context->device);
    memset(context->reaches, 0, sizeof context->reaches);
    if (!--held[context->device].contexts)
        close(held[context->device].lock);
}

int simPrimaryContext(void **context, int device)
{
    ENTER(device);
    primaries[device].device = device;
    *context = &primaries[device];
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    ENTER(device);
    sim_lock();
    simPrimaryContext(context, device);
    int result = make(*context);
    primaries[device].retains += !result;
    sim_unlock();
    return result;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    ENTER(device);
    sim_lock();
    int result = primaries[device].retains ? 0 : CU_INVALID_CONTEXT;
    if (!result && !--primaries[device].retains)
        destroy(&primaries[device]);
    sim_unlock();
    return result;
}

int cuDevicePrimaryCtxReset_v2(int device)
{
    ENTER(device);
    sim_lock();
    destroy(&primaries[device]);
    sim_unlock();
    return note("reset", device);
}

int cuDevicePrimaryCtxSetFlags_v2(int device, unsigned flags)
{
    (void)flags;
    ENTER(device);
    return note("flags", device);
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active)
{
    ENTER(device);
    *flags = 0;
    *active = primaries[device].is_made;
    return 0;
}

int cuCtxGetCurrent(void **context)
{
    ENTER(0);
    *context = stack[top];
    return 0;
}

int cuCtxSetCurrent(void *context)
{
    ENTER(0);
    stack[top] = context;
    return 0;
}

int cuCtxPushCurrent_v2(void *context)
{
    ENTER(0);
    if (!context || top + 1 == DEEPEST_STACK)
        return 1;
    stack[++top] = context;
    return 0;
}

int cuCtxPopCurrent_v2(void **context)
{
    ENTER(0);
    if (!stack[top])
        return CU_INVALID_CONTEXT;
    if (context)
        *context = stack[top];
    stack[top] = NULL;
    top -= top > 0;
    return 0;
}

int cuCtxCreate_v2(void **context, unsigned flags, int device)
{
    static struct context created[DEEPEST_STACK];
    static int count;
    ENTER(device);
    if (flags || count == DEEPEST_STACK)
        return 1;
    sim_lock();
    created[count].device = device;
    int result = make(*context = &created[count++]);
    sim_unlock();
    return result ? result : cuCtxPushCurrent_v2(*context);
}

int cuCtxGetDevice(int *device)
{
    ENTER(0);
    if (stack[top])
        *device = stack[top]->device;
    return stack[top] ? 0 : CU_INVALID_CONTEXT;
}

static bool is_made(const struct context *context)
{
    return context && context->is_made;
}

int cuCtxGetApiVersion(void *context, unsigned *version)
{
    ENTER(0);
    *version = 3020;
    return is_made(context) ? 0 : CU_INVALID_CONTEXT;
}

const char *simCurrentGpu(void)
{
    return !sim_state() && is_made(stack[top]) ? sim_view.devices[stack[top]->device]->label : NULL;
}

int cuMemAlloc_v2(void **memory, size_t size)
{
    ENTER(0);
    if (!simCurrentGpu())
        return CU_INVALID_CONTEXT;
    int mib = size >> 30 ? (int)(size >> 20) : 0;
    if (mib && !sim_memory_take(sim_view.devices[stack[top]->device], mib))
        return note("out-of-memory", stack[top]->device) + CU_OUT_OF_MEMORY;
    __typeof__(*allocations) *known = &allocations[allocation_count++ % KNOWN_ALLOCATIONS];
    known->device = stack[top]->device;
    known->mib = mib;
    known->memory = *memory = malloc(mib ? 1 : size);
    if (!*memory)
        return CU_OUT_OF_MEMORY;
    note("work", known->device);
    hold("SIM_HOLD_WORK");
    return 0;
}

int cuMemFree_v2(void *memory)
{
    for (int i = 0; i < KNOWN_ALLOCATIONS; i++) {
        if (memory && allocations[i].memory == memory && allocations[i].mib)
            sim_memory_take(sim_view.devices[allocations[i].device], -allocations[i].mib);
        if (allocations[i].memory == memory)
            allocations[i].memory = NULL;
    }
    free(memory);
    return 0;
}

/* Knows only the attribute that is a device's number. */
int cuPointerGetAttributes(unsigned count, int *attributes, void **values, void *memory)
{
    ENTER(0);
    for (unsigned i = 0; i < count; i++)
        for (int j = 0; j < KNOWN_ALLOCATIONS; j++)
            if (attributes[i] == CU_POINTER_DEVICE && allocations[j].memory == memory)
                *(int *)values[i] = allocations[j].device;
    return 0;
}

int cuDeviceCanAccessPeer(int *can, int device, int peer)
{
    ENTER(device);
    ENTER(peer);
    *can = device != peer;
    return 0;
}

int cuCtxEnablePeerAccess(void *peer, unsigned flags)
{
    ENTER(0);
    if (flags || !is_made(peer) || !is_made(stack[top]))
        return CU_INVALID_CONTEXT;
    int device = ((struct context *)peer)->device;
    if (device == stack[top]->device)
        return NO_PEER_ACCESS;
    if (stack[top]->reaches[device])
        return CU_PEER_ALREADY_ENABLED;
    stack[top]->reaches[device] = true;
    return note("peer", device);
}

int cuCtxDisablePeerAccess(void *peer)
{
    ENTER(0);
    if (!is_made(peer) || !is_made(stack[top]))
        return CU_INVALID_CONTEXT;
    bool *reaches = &stack[top]->reaches[((struct context *)peer)->device], reached = *reaches;
    *reaches = false;
    return reached ? 0 : PEER_NOT_ENABLED;
}

int cuCtxSynchronize_v2(void *context)
{
    ENTER(0);
    return is_made(context) ? note("synchronize", ((struct context *)context)->device)
                            : CU_INVALID_CONTEXT;
}

int cuMemcpyPeer(void *target, void *target_context, void *source, void *source_context,
                 size_t size)
{
    (void)target, (void)source, (void)size;
    ENTER(0);
    if (!is_made(target_context) || !is_made(source_context))
        return CU_INVALID_CONTEXT;
    note("copy", ((struct context *)source_context)->device);
    return note("copy", ((struct context *)target_context)->device);
}

int cuMemPrefetchAsync(void *memory, size_t size, int device, void *stream)
{
    (void)memory, (void)size, (void)stream;
    ENTER(device);
    return note("prefetch", device);
}

int cuMemPrefetchAsync_v2(void *memory, size_t size, struct rt_location location, unsigned flags,
                          void *stream)
{
    return flags ? 1 : cuMemPrefetchAsync(memory, size, location.id, stream);
}

int cuDeviceGetDefaultMemPool(void **pool, int device)
{
    ENTER(device);
    *pool = &held[device];
    return note("pool", device);
}

int cuMemSetAccess(void *memory, size_t size, const struct rt_access *accesses, size_t count)
{
    (void)memory, (void)size;
    ENTER(accesses[count - 1].location.id);
    return note("access", accesses[count - 1].location.id);
}
