/* The driver's calls that take GPU memory and name no device. Each has the position of its size, as
 * an `s`, and the version that brought this form. */
#ifndef GPUAFFINITY_VENDOR_ALLOCATION_H
#define GPUAFFINITY_VENDOR_ALLOCATION_H

#include "vendor.h"

#define ALLOCATION_MODULE "libgpuaffinity-allocation.so"

#define ALLOCATION_CALLS(X)                  \
    X(cuMemAlloc_v2, "-s", 3020)             \
    X(cuMemAllocPitch_v2, "", 3020)          \
    X(cuMemAllocAsync, "-s", 0)              \
    X(cuMemAllocAsync_ptsz, "-s", 0)         \
    X(cuMemAllocFromPoolAsync, "-s", 0)      \
    X(cuMemAllocFromPoolAsync_ptsz, "-s", 0) \
    X(cuArrayCreate_v2, "", 3020)            \
    X(cuArray3DCreate_v2, "", 3020)          \
    X(cuMipmappedArrayCreate, "", 0)

#endif
