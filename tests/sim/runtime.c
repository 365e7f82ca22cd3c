/* A stand-in for the CUDA runtime of version RUNTIME_VERSION. It finds the driver as NVIDIA's does
 * and calls it in the same order, so it also runs on a real driver. */
#include "include/cuda.h"
#include "include/cuda_runtime.h"
#include "include/unhooked.h"
#include "machine.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#ifndef RUNTIME_VERSION
#define RUNTIME_VERSION 13000
#endif

enum { INSUFFICIENT_DRIVER = 35, NOT_PRIMARY = 49, INVALID_DEVICE = 101, NOT_GENUINE = 103 };

#define FUNCTIONS(X)                             \
    DRIVER_FUNCTIONS(X)                          \
    MORE_DRIVER_FUNCTIONS(X)                     \
    X(cuDevicePrimaryCtxReset, int)              \
    X(cuDevicePrimaryCtxSetFlags, int, unsigned) \
    X(cuMemAlloc, void **, size_t)               \
    X(cuMemFree, void *)

static struct {
    FUNCTIONS(VENDOR_MEMBER)
    __typeof__(cuMemPrefetchAsync_v2) *prefetch_to_location;
} driver;

/* NVIDIA's runtime has these through private tables, where no hook sees them. */
static __typeof__(cuCtxGetCurrent) *private_current;
static __typeof__(cuCtxGetApiVersion) *private_version;
static __typeof__(simPrimaryContext) *private_primary;

static struct device {
    void *_Atomic primary;
    atomic_bool is_ready;
    char name[256];
    struct cu_uuid uuid;
} devices[SIM_MOST_DEVICES];
static int start_result = INSUFFICIENT_DRIVER, device_count;

/* NVIDIA's runtime refuses to start if a device is not who the driver privately says. */
static bool read_identity(void *handle, int device)
{
    __typeof__(cuDeviceGetUuid) *private_uuid = unhooked(handle, "cuDeviceGetUuid");
    __typeof__(cuDeviceGetAttribute) *private_attribute = unhooked(handle, "cuDeviceGetAttribute");
    struct cu_uuid uuid = {0};
    int bus = 0, private_bus = 0;
    driver.cuDeviceGetName(devices[device].name, sizeof devices[device].name, device);
    driver.cuDeviceGetAttribute(&bus, CU_ATTRIBUTE_PCI_BUS, device);
    driver.cuDeviceGetUuid(&devices[device].uuid, device);
    return !private_primary || !private_uuid || !private_attribute ||
           (!private_uuid(&uuid, device) &&
            !private_attribute(&private_bus, CU_ATTRIBUTE_PCI_BUS, device) && bus == private_bus &&
            !memcmp(&uuid, &devices[device].uuid, sizeof uuid));
}

static void start_once(void)
{
    void *handle = dlopen("libcuda.so.1", RTLD_NOW);
    __typeof__(cuGetProcAddress_v2) *look_up =
        handle
            ? dlsym(handle, RUNTIME_VERSION >= 12000 ? "cuGetProcAddress_v2" : "cuGetProcAddress")
            : NULL;
    if (!look_up)
        return;
    /* With no private handles, as on a real driver, this is only one more user of the driver. */
    private_primary = unhooked(handle, "simPrimaryContext");
    if (private_primary)
        look_up("cuGetProcAddress", (void **)&look_up, RUNTIME_VERSION, 0, NULL);
        /* 11.3 is the oldest version whose forms of these functions are the declared ones. */
#define LOOK_UP(name, ...) look_up(#name, (void **)&driver.name, 11030, 0, NULL);
    FUNCTIONS(LOOK_UP)
    if (RUNTIME_VERSION >= 13000)
        look_up("cuMemPrefetchAsync", (void **)&driver.prefetch_to_location, 12020, 0, NULL);
    private_current = unhooked(handle, "cuCtxGetCurrent");
    private_version = unhooked(handle, "cuCtxGetApiVersion");
    private_current = private_current ? private_current : driver.cuCtxGetCurrent;
    private_version = private_version ? private_version : driver.cuCtxGetApiVersion;

    start_result = driver.cuInit(0);
    if (start_result == CU_OK)
        start_result = driver.cuDeviceGetCount(&device_count);
    for (int i = 0, device = 0; i < device_count && !driver.cuDeviceGet(&device, i); i++) {
        void *primary = NULL;
        if (!read_identity(handle, device))
            start_result = NOT_GENUINE;
        if (private_primary && !private_primary(&primary, device))
            devices[i].primary = primary;
    }
    if (private_primary)
        driver.cuGetExportTable(&(const void *){NULL}, &(struct cu_uuid){0});
    dlerror();
}

static int start_for(int device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
    return start_result                           ? start_result
           : device >= 0 && device < device_count ? CU_OK
                                                  : INVALID_DEVICE;
}

/* The device whose primary context this is, or -1. */
static int device_of(const void *context)
{
    for (int i = device_count - 1; context && i >= 0; i--)
        if (devices[i].primary == context)
            return i;
    return -1;
}

static int current_device(void)
{
    void *context = NULL;
    return private_current(&context) ? -1 : device_of(context);
}

static int make_ready(int device)
{
    void *context = NULL;
    if (devices[device].is_ready &&
        !driver.cuCtxGetApiVersion(devices[device].primary, &(unsigned){0}))
        return CU_OK;
    int result = driver.cuDevicePrimaryCtxRetain(&context, device);
    if (!private_primary) /* a real driver gives the handle in no other way */
        devices[device].primary = context;
    devices[device].is_ready = !result;
    return result;
}

static int find_handle(int device)
{
    return devices[device].primary ? CU_OK : make_ready(device);
}

/* Adopts the thread's context, or gives it device 0's, and makes sure that it exists. */
static int need_context(void)
{
    void *context = NULL;
    int result = start_for(0), device = result ? -1 : current_device();
    if (result || (device >= 0 && devices[device].is_ready &&
                   !private_version(devices[device].primary, &(unsigned){0})))
        return result;
    result = driver.cuCtxGetCurrent(&context);
    device = context ? device_of(context) : 0;
    if (!result && context && !private_primary && !driver.cuCtxGetDevice(&device))
        devices[device].primary = context;
    if (!result && !context && !(result = find_handle(0)))
        result = driver.cuCtxSetCurrent(devices[0].primary);
    if (!result && device >= 0)
        result = make_ready(device);
    if (!result)
        result = driver.cuCtxGetCurrent(&context);
    return result ? result : driver.cuCtxGetDevice(&device);
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    *version = RUNTIME_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    int result = start_for(0);
    *count = device_count;
    return result;
}

/* In NVIDIA's runtime the code of these two lies far apart, which the hooks go by. */
#define FAR_APART __attribute__((aligned(4096)))

FAR_APART cudaError_t cudaSetDevice(int device)
{
    int result = start_for(device);
    if (!result && !(result = find_handle(device)))
        result = driver.cuCtxSetCurrent(devices[device].primary);
    return result || RUNTIME_VERSION < 12000 ? result : need_context();
}

cudaError_t cudaGetDevice(int *device)
{
    int result = start_for(0);
    if (!result && driver.cuCtxGetDevice(device) != CU_OK)
        *device = 0;
    return result;
}

cudaError_t cudaGetDeviceProperties(void *properties, int device)
{
    struct cudaDeviceProp *out = properties;
    int result = start_for(device);
    if (!result) {
        memcpy(out->name, devices[device].name, sizeof out->name);
        memcpy(out->uuid, &devices[device].uuid, sizeof out->uuid);
    }
    return result;
}

__attribute__((alias("cudaGetDeviceProperties"))) cudaError_t cudaGetDeviceProperties_v2(void *,
                                                                                         int);

/* But for the bus, it answers with the runtime's version, so that a test can tell which of two
 * runtimes it reached. */
cudaError_t cudaDeviceGetAttribute(int *value, int attribute, int device)
{
    int result = start_for(device);
    *value = RUNTIME_VERSION;
    return result || attribute != CU_ATTRIBUTE_PCI_BUS
               ? result
               : driver.cuDeviceGetAttribute(value, attribute, device);
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int size, int device)
{
    int result = start_for(device);
    return result ? result : driver.cuDeviceGetPCIBusId(text, size, device);
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer)
{
    int result = start_for(device) ? start_for(device) : start_for(peer);
    return result ? result : driver.cuDeviceCanAccessPeer(can, device, peer);
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags)
{
    int result = start_for(peer) ? start_for(peer) : need_context();
    if (!result)
        result = make_ready(peer);
    return result ? result : driver.cuCtxEnablePeerAccess(devices[peer].primary, flags);
}

cudaError_t cudaDeviceDisablePeerAccess(int peer)
{
    int result = start_for(peer) ? start_for(peer) : need_context();
    if (!result)
        result = make_ready(peer);
    return result ? result : driver.cuCtxDisablePeerAccess(devices[peer].primary);
}

cudaError_t cudaMemcpyPeer(void *target, int target_device, const void *source, int source_device,
                           size_t size)
{
    int result = start_for(target_device) ? start_for(target_device) : start_for(source_device);
    result = result ? result : need_context();
    result = result ? result : make_ready(target_device);
    result = result ? result : make_ready(source_device);
    return result ? result
                  : driver.cuMemcpyPeer(target, devices[target_device].primary, (void *)source,
                                        devices[source_device].primary, size);
}

cudaError_t cudaDeviceGetDefaultMemPool(void **pool, int device)
{
    int result = start_for(device);
    return result ? result : driver.cuDeviceGetDefaultMemPool(pool, device);
}

cudaError_t cudaMemPrefetchAsync(const void *memory, size_t size, size_t place, size_t flags,
                                 void *stream)
{
    struct rt_location location;
    memcpy(&location, &place, sizeof location);
    int result = need_context();
    if (result)
        return result;
    return RUNTIME_VERSION >= 13000
               ? driver.prefetch_to_location((void *)memory, size, location, flags, stream)
               : driver.cuMemPrefetchAsync((void *)memory, size, (int)place, (void *)flags);
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *memory)
{
    int result = start_for(0);
    return result ? result
                  : driver.cuPointerGetAttributes(1, &(int){CU_POINTER_DEVICE},
                                                  &(void *){&attributes->device}, (void *)memory);
}

cudaError_t cudaSetDeviceFlags(unsigned flags)
{
    int result = need_context();
    return result                 ? result
           : current_device() < 0 ? NOT_PRIMARY
                                  : driver.cuDevicePrimaryCtxSetFlags(current_device(), flags);
}

FAR_APART cudaError_t cudaDeviceReset(void)
{
    void *context = NULL;
    int result = start_for(0) ? start_for(0) : driver.cuCtxGetCurrent(&context);
    int device = device_of(context);
    if (result || device < 0)
        return result;
    devices[device].is_ready = false;
    return driver.cuDevicePrimaryCtxReset(device);
}

cudaError_t cudaMalloc(void **memory, size_t size)
{
    int result = need_context();
    return result ? result : driver.cuMemAlloc(memory, size);
}

cudaError_t cudaFree(void *memory)
{
    int result = need_context();
    return result || !memory ? result : driver.cuMemFree(memory);
}
