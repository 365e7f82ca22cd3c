/* The driver functions that the tests call. All but the two sim ones are in the real driver too. */
#ifndef SIM_CUDA_H
#define SIM_CUDA_H

#include "gpu/vendor_copies.h"

#define MORE_DRIVER_FUNCTIONS(X)                               \
    X(cuDeviceGet, int *, int)                                 \
    X(cuDevicePrimaryCtxGetState, int, unsigned *, int *)      \
    X(cuDeviceCanAccessPeer, int *, int, int)                  \
    X(cuDeviceGetDefaultMemPool, void **, int)                 \
    X(cuCtxEnablePeerAccess, void *, unsigned)                 \
    X(cuCtxDisablePeerAccess, void *)                          \
    X(cuGetExportTable, const void **, const struct cu_uuid *) \
    X(cuMemcpyPeer, void *, void *, void *, void *, size_t)    \
    X(cuMemPrefetchAsync, void *, size_t, int, void *)         \
    X(cuPointerGetAttributes, unsigned, int *, void **, void *)

enum {
    CU_ATTRIBUTE_WARP_SIZE = 10,
    CU_ATTRIBUTE_PCI_BUS = 33,
    CU_ATTRIBUTE_MAJOR = 75,
    CU_ATTRIBUTE_MINOR = 76
};

#define SIM_DECLARE(name, ...) int name(__VA_ARGS__);
DRIVER_FUNCTIONS(SIM_DECLARE)
MORE_DRIVER_FUNCTIONS(SIM_DECLARE)
OPTIONAL_DRIVER_FUNCTIONS(SIM_DECLARE)
COPY_FUNCTIONS(SIM_DECLARE)
NVML_FUNCTIONS(SIM_DECLARE)
OPTIONAL_NVML_FUNCTIONS(SIM_DECLARE)

int cuDevicePrimaryCtxReset_v2(int device);
int cuDevicePrimaryCtxSetFlags_v2(int device, unsigned flags);
int cuMemPrefetchAsync_v2(void *memory, size_t size, struct rt_location location, unsigned flags,
                          void *stream);
int cuMemSetAccess(void *memory, size_t size, const struct rt_access *accesses, size_t count);
int cuMemCreate(void **handle, size_t size, const struct cu_allocation_properties *properties,
                unsigned long long flags);
int cuMemGetAllocationPropertiesFromHandle(struct cu_allocation_properties *properties,
                                           void *handle);
int cuGraphAddNode_v2(void **node, void *graph, void *before, void *edges, size_t count,
                      struct cu_graph_node *parameters);
int cuGraphMemAllocNodeGetParams(void *node, struct rt_allocation_node *parameters);
int cuGraphAddMemcpyNode(void **node, void *graph, void *before, size_t count, void *parameters,
                         void *context);
int cuGraphAddMemsetNode(void **node, void *graph, void *before, size_t count, void *parameters,
                         void *context);
int cuCtxSynchronize_v2(void *context);
int cuMemFree_v2(void *memory);
int cuCtxCreate_v2(void **context, unsigned flags, int device);
int cuGetProcAddress(const char *name, void **function, int version, unsigned long flags);
int cuGetProcAddress_v2(const char *name, void **function, int version, unsigned long flags,
                        int *status);

/* The real runtime gets this handle through a private table, without making the context. */
int simPrimaryContext(void **context, int device);
const char *simCurrentGpu(void);

#endif
