/* The driver functions that only the self-test calls. tests/programs/declarations.cpp holds them
 * against the Toolkit's. */
#ifndef GPUAFFINITY_VENDOR_COPIES_H
#define GPUAFFINITY_VENDOR_COPIES_H

#include "vendor.h"

struct cu_ipc_handle {
    char bytes[64];
};

enum { CU_IPC_LAZY_PEER_ACCESS = 1 };

/* A GPU's addresses are pointers here, which are as wide as the driver's integers. */
#define COPY_FUNCTIONS(X)                                             \
    X(cuMemAlloc_v2, void **, size_t)                                 \
    X(cuMemAllocHost_v2, void **, size_t)                             \
    X(cuMemcpyHtoDAsync_v2, void *, const void *, size_t, void *)     \
    X(cuMemcpyDtoHAsync_v2, void *, void *, size_t, void *)           \
    X(cuMemcpyDtoDAsync_v2, void *, void *, size_t, void *)           \
    X(cuIpcGetMemHandle, struct cu_ipc_handle *, void *)              \
    X(cuIpcOpenMemHandle_v2, void **, struct cu_ipc_handle, unsigned) \
    X(cuIpcCloseMemHandle, void *)                                    \
    X(cuEventCreate, void **, unsigned)                               \
    X(cuEventRecord, void *, void *)                                  \
    X(cuEventSynchronize, void *)                                     \
    X(cuEventElapsedTime, float *, void *, void *)

#endif
