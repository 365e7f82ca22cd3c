/* The steps of probe.c that call the driver alone. */
#include "probe_cuda.h"

#define DRIVER(name, types, ...) \
    ((int(*) types)dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))(__VA_ARGS__)

/* As GCC's runtime for OpenMP offloading and OpenACC does: it shares a context that is current on
 * its device, and else creates one. Before each piece of work it checks the thread's device. */
static int offload(int wanted)
{
    void *context = NULL;
    int device = -1, result = DRIVER(cuInit, (unsigned), 0);
    if (!result && !DRIVER(cuCtxGetDevice, (int *), &device) && device != wanted)
        result = DRIVER(cuCtxPopCurrent_v2, (void **), &context);
    result = result ? result : DRIVER(cuCtxGetCurrent, (void **), &context);
    if (!result && !context)
        result = DRIVER(cuCtxCreate_v2, (void **, unsigned, int), &context, 0, wanted);
    result = result ? result : DRIVER(cuCtxGetDevice, (int *), &device) || device != wanted;
    return result ? result : DRIVER(cuMemAlloc_v2, (void **, size_t), &context, 64);
}

/* Names device 0 where a runtime passes structures and handles on, and prints what comes back. */
static int name_0_in_structures(void)
{
    struct rt_access access = {{RT_LOCATION_DEVICE, 0}, 3};
    struct cu_allocation_properties properties = {.location = access.location};
    struct cu_graph_node node = {
        CU_NODE_ALLOCATION, .allocation = {{.location = access.location}, (uintptr_t)&access, 1}};
    struct rt_allocation_node back = {0};
    void *handle = NULL, *primary = NULL;
    ((int (*)(void **, int))unhooked(dlopen("libcuda.so.1", RTLD_NOW), "simPrimaryContext"))(
        &primary, 0);
    if (DRIVER(cuMemCreate, (void **, size_t, void *, long), &handle, 64, &properties, 0) ||
        DRIVER(cuMemGetAllocationPropertiesFromHandle, (void *, void *), &properties, handle) ||
        DRIVER(cuGraphAddNode_v2, (void **, long, long, long, long, void *), &handle, 0, 0, 0, 0,
               &node) ||
        DRIVER(cuGraphMemAllocNodeGetParams, (void *, void *), handle, &back) ||
        !node.allocation.memory)
        return 1;
    fprintf(out, "structures %d %d %d\n", properties.location.id, back.pool.location.id,
            ((struct rt_access *)back.accesses)->location.id);
    return DRIVER(cuGraphAddMemcpyNode, (void **, long, long, long, long, void *), &handle, 0, 0, 0,
                  0, primary) ||
           DRIVER(cuGraphAddMemsetNode, (void **, long, long, long, long, void *), &handle, 0, 0, 0,
                  0, primary) ||
           DRIVER(cuCtxSynchronize_v2, (void *), primary);
}

/* Calls that a program makes beside its runtime. */
static int question_step(const char *step, const char *value)
{
    int answer = -1;
    if (strcmp(step, "driver_device") == 0) {
        expect(step, DRIVER(cuCtxGetDevice, (int *), &answer));
        fprintf(out, "device %d\n", answer);
    } else if (strcmp(step, "active") == 0) { /* as PyTorch asks before it waits for a stream */
        expect(step, DRIVER(cuDevicePrimaryCtxGetState, (int, unsigned *, int *),
                            device_named(value), &(unsigned){0}, &answer));
        fprintf(out, "active %d\n", answer);
    } else if (strcmp(step, "access") == 0) {
        struct rt_access access = {{RT_LOCATION_DEVICE, device_named(value)}, 3};
        expect(step, DRIVER(cuMemSetAccess, (void *, size_t, void *, size_t), NULL, 0, &access, 1));
    } else if (strcmp(step, "pop") == 0) {
        expect(step, DRIVER(cuCtxPopCurrent_v2, (void **), &(void *){NULL}));
    } else if (strcmp(step, "structures") == 0) {
        expect(step, name_0_in_structures());
    } else if (strcmp(step, "bindings") == 0) { /* as Numba looks for a context before it picks */
        int (*get_current)(void **) = NULL;
        void *context = NULL;
        DRIVER(cuGetProcAddress, (const char *, void *, int, long), "cuCtxGetCurrent", &get_current,
               4000, 0);
        expect(step, DRIVER(cuInit, (unsigned), 0) || get_current(&context));
        fprintf(out, "context %d\n", context != NULL);
    } else {
        return 0;
    }
    return 1;
}

/* Each works on a device through the driver alone, in a context that is retained, pushed or
 * created. */
static int driver_step(const char *step, const char *value)
{
    if (strcmp(step, "primary") == 0) { /* whether the real device 0 has its context */
        int is_active = -1;
        ((int (*)(int, unsigned *, int *))unhooked(dlopen("libcuda.so.1", RTLD_NOW),
                                                   "cuDevicePrimaryCtxGetState"))(0, &(unsigned){0},
                                                                                  &is_active);
        fprintf(out, "primary %d\n", is_active);
        return 1;
    }
    if (strcmp(step, "offload") == 0) {
        expect(step, offload(device_named(value)));
        return 1;
    }
    void *context = NULL;
    int device = 0, is_pushed = strcmp(step, "push") == 0, is_created = strcmp(step, "create") == 0;
    if (!is_pushed && !is_created && strcmp(step, "retain") != 0)
        return 0;
    int result = DRIVER(cuInit, (unsigned), 0);
    if (!result)
        result = DRIVER(cuDeviceGet, (int *, int), &device, device_named(value));
    if (!result)
        result = is_created ? DRIVER(cuCtxCreate_v2, (void **, unsigned, int), &context, 0, device)
                            : DRIVER(cuDevicePrimaryCtxRetain, (void **, int), &context, device);
    if (!result && !is_created)
        result = is_pushed ? DRIVER(cuCtxPushCurrent_v2, (void *), context)
                           : DRIVER(cuCtxSetCurrent, (void *), context);
    struct rt_access access = {{RT_LOCATION_DEVICE, device_named(value)}, 3};
    if (!result && getenv("SIM_RECORD")) /* as JAX does; the real driver would want memory */
        result = DRIVER(cuMemSetAccess, (void *, size_t, void *, size_t), NULL, 0, &access, 1);
    expect(step, result ? result : DRIVER(cuMemAlloc_v2, (void **, size_t), &context, 64));
    return 1;
}
