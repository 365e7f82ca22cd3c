/* The driver's calls that take a memory location, with fold.h's letters. Programs get a device from
 * cuDeviceGet, but put its number into a location, as JAX does. A look-up names the first form of a
 * call and may get a later one. Where the first takes a plain device, "l" leaves that as it is. */
#ifndef GPUAFFINITY_DRIVER_CALLS_H
#define GPUAFFINITY_DRIVER_CALLS_H

#define DRIVER_CALLS(X)                               \
    X(cuMemCreate, "--M")                             \
    X(cuMemGetAllocationGranularity, "-M")            \
    X(cuMemSetAccess, "--A")                          \
    X(cuMemGetAccess, "-L")                           \
    X(cuMemPoolCreate, "-P")                          \
    X(cuMemPoolSetAccess, "-A")                       \
    X(cuMemPoolGetAccess, "--L")                      \
    X(cuMemGetDefaultMemPool, "-L")                   \
    X(cuMemGetMemPool, "-L")                          \
    X(cuMemSetMemPool, "L")                           \
    X(cuGraphAddMemAllocNode, "----G")                \
    X(cuMemAdvise, "---l")                            \
    X(cuMemAdvise_v2, "---l")                         \
    X(cuMemPrefetchAsync, "--l")                      \
    X(cuMemPrefetchAsync_ptsz, "--l")                 \
    X(cuMemPrefetchAsync_v2, "--l")                   \
    X(cuMemPrefetchAsync_v2_ptsz, "--l")              \
    X(cuMemPrefetchBatchAsync, "---B")                \
    X(cuMemPrefetchBatchAsync_ptsz, "---B")           \
    X(cuMemDiscardAndPrefetchBatchAsync, "---B")      \
    X(cuMemDiscardAndPrefetchBatchAsync_ptsz, "---B") \
    X(cuMemcpyBatchAsync, "----H")                    \
    X(cuMemcpyBatchAsync_ptsz, "----H")               \
    X(cuMemcpyBatchAsync_v2, "----H")                 \
    X(cuMemcpyBatchAsync_v2_ptsz, "----H")            \
    X(cuMemcpy3DBatchAsync, "-O")                     \
    X(cuMemcpy3DBatchAsync_ptsz, "-O")                \
    X(cuMemcpy3DBatchAsync_v2, "-O")                  \
    X(cuMemcpy3DBatchAsync_v2_ptsz, "-O")             \
    X(cuMemcpyWithAttributesAsync, "---h")            \
    X(cuMemcpyWithAttributesAsync_ptsz, "---h")       \
    X(cuMemcpy3DWithAttributesAsync, "o")             \
    X(cuMemcpy3DWithAttributesAsync_ptsz, "o")

#endif
