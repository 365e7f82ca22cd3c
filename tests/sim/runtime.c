/* A stand-in for the CUDA runtime of version RUNTIME_VERSION. It finds the driver as NVIDIA's does
 * and calls it in the same order, so it also runs on a real driver. */
#include "include/cuda.h"
#include "include/cuda_runtime.h"

#include <dlfcn.h>
#include <pthread.h>

#ifndef RUNTIME_VERSION
#define RUNTIME_VERSION 13000
#endif

enum { INSUFFICIENT_DRIVER = 35, INVALID_DEVICE = 101 };

#define FUNCTIONS(X)                \
    DRIVER_FUNCTIONS(X)             \
    X(cuDevicePrimaryCtxReset, int) \
    X(cuMemAlloc, void **, size_t)  \
    X(cuMemFree, void *)            \
    X(simPrimaryContext, void **, int)

static struct {
    FUNCTIONS(VENDOR_MEMBER)
} driver;
static int start_result = INSUFFICIENT_DRIVER, device_count;

static void start_once(void)
{
    void *handle = dlopen("libcuda.so.1", RTLD_NOW);
    __typeof__(cuGetProcAddress_v2) *look_up =
        handle
            ? dlsym(handle, RUNTIME_VERSION >= 12000 ? "cuGetProcAddress_v2" : "cuGetProcAddress")
            : NULL;
    if (!look_up)
        return;
    look_up("cuGetProcAddress", (void **)&look_up, RUNTIME_VERSION, 0, NULL);
    /* 11.3 is the oldest version whose forms of these functions are the declared ones. */
#define LOOK_UP(name, ...) look_up(#name, (void **)&driver.name, 11030, 0, NULL);
    FUNCTIONS(LOOK_UP)
    start_result = driver.cuInit(0);
    if (start_result == CU_OK)
        start_result = driver.cuDeviceGetCount(&device_count);
}

static int start_for(int device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
    return start_result                           ? start_result
           : device >= 0 && device < device_count ? CU_OK
                                                  : INVALID_DEVICE;
}

static int use_primary_context(int device)
{
    void *context = NULL;
    int result = (driver.simPrimaryContext ? driver.simPrimaryContext
                                           : driver.cuDevicePrimaryCtxRetain)(&context, device);
    return result ? result : driver.cuCtxSetCurrent(context);
}

/* Adopts the thread's context, or gives it device 0's, and makes sure that it exists. */
static int need_context(void)
{
    void *context = NULL;
    int device = 0, result = start_for(0);
    if (!result)
        result = driver.cuCtxGetCurrent(&context);
    if (!result)
        result = context ? driver.cuCtxGetDevice(&device) : use_primary_context(0);
    return result ? result : driver.cuDevicePrimaryCtxRetain(&context, device);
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

cudaError_t cudaSetDevice(int device)
{
    int result = start_for(device);
    if (!result)
        result = use_primary_context(device);
    return result || RUNTIME_VERSION < 12000 ? result : need_context();
}

cudaError_t cudaGetDevice(int *device)
{
    int result = start_for(0);
    if (!result && driver.cuCtxGetDevice(device) != CU_OK)
        *device = 0;
    return result;
}

/* The real properties start with the name too. */
cudaError_t cudaGetDeviceProperties(void *properties, int device)
{
    int result = start_for(device);
    return result ? result : driver.cuDeviceGetName(properties, 256, device);
}

__attribute__((alias("cudaGetDeviceProperties"))) cudaError_t cudaGetDeviceProperties_v2(void *,
                                                                                         int);

/* Answers with the runtime's version, so that a test can tell which of two runtimes it reached. */
cudaError_t cudaDeviceGetAttribute(int *value, int attribute, int device)
{
    (void)attribute;
    *value = RUNTIME_VERSION;
    return start_for(device);
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int size, int device)
{
    int result = start_for(device);
    return result ? result : driver.cuDeviceGetPCIBusId(text, size, device);
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer)
{
    *can = device != peer;
    return start_for(device) ? start_for(device) : start_for(peer);
}

cudaError_t cudaDeviceReset(void)
{
    int device = 0, result = cudaGetDevice(&device);
    return result ? result : driver.cuDevicePrimaryCtxReset(device);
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
