/* The driver functions that the tests call. All but the two sim ones are in the real driver too. */
#ifndef SIM_CUDA_H
#define SIM_CUDA_H

#include "gpu/vendor_copies.h"

#define MORE_DRIVER_FUNCTIONS(X) \
    X(cuDriverGetVersion, int *) \
    X(cuDeviceGet, int *, int)   \
    X(cuDevicePrimaryCtxGetState, int, unsigned *, int *)

#define SIM_DECLARE(name, ...) int name(__VA_ARGS__);
DRIVER_FUNCTIONS(SIM_DECLARE)
MORE_DRIVER_FUNCTIONS(SIM_DECLARE)
COPY_FUNCTIONS(SIM_DECLARE)
NVML_FUNCTIONS(SIM_DECLARE)
OPTIONAL_NVML_FUNCTIONS(SIM_DECLARE)

int cuDevicePrimaryCtxReset_v2(int device);
int cuMemSetAccess(void *memory, size_t size, const struct rt_access *accesses, size_t count);
int cuMemFree_v2(void *memory);
int cuCtxCreate_v2(void **context, unsigned flags, int device);
int cuCtxPushCurrent_v2(void *context);
int cuCtxPopCurrent_v2(void **context);
int cuGetProcAddress(const char *name, void **function, int version, unsigned long flags);
int cuGetProcAddress_v2(const char *name, void **function, int version, unsigned long flags,
                        int *status);

int simPrimaryContext(void **context, int device);
const char *simCurrentGpu(void);

#endif
