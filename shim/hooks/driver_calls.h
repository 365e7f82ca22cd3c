/* The driver's calls that are hooked: name, handler, fold.h's letters, and where the letters differ
 * between the forms of a call, the version that brought this form. Calls whose answer is the same
 * for all GPUs of a model are left out. A test holds this table against NVIDIA's headers. */
#ifndef GPUAFFINITY_DRIVER_CALLS_H
#define GPUAFFINITY_DRIVER_CALLS_H

#define DRIVER_CALLS(X)                                         \
    X(cuGetProcAddress, look_up, "", 0)                         \
    X(cuGetProcAddress_v2, look_up, "", 12000)                  \
    X(cuInit, init, "", 0)                                      \
    X(cuDeviceGetCount, count, "", 0)                           \
    X(cuDeviceGet, device_get, "-d", 0)                         \
    X(cuDevicePrimaryCtxRetain, retain, "-d", 0)                \
    X(cuCtxCreate_v2, create, "--d", 3020)                      \
    X(cuCtxCreate_v3, create, "----d", 11040)                   \
    X(cuCtxCreate_v4, create, "---d", 12050)                    \
    X(cuCtxSetCurrent, set, "", 0)                              \
    X(cuCtxPushCurrent_v2, push, "", 4000)                      \
    X(cuCtxGetCurrent, get_current, "", 0)                      \
    X(cuCtxGetDevice, get_device, "r", 0)                       \
    X(cuCtxGetDevice_v2, get_device, "rx", 13000)               \
    X(cuPointerGetAttribute, pointer, "", 0)                    \
    X(cuPointerGetAttributes, pointers, "", 0)                  \
    X(cuCtxEnablePeerAccess, peer, "x", 0)                      \
    X(cuCtxDisablePeerAccess, peer, "x", 0)                     \
    X(cuCtxGetApiVersion, device, "x", 0)                       \
    X(cuDevicePrimaryCtxGetState, device, "d", 0)               \
    X(cuDevicePrimaryCtxRelease, device, "d", 0)                \
    X(cuDevicePrimaryCtxRelease_v2, device, "d", 0)             \
    X(cuDevicePrimaryCtxReset, device, "d", 0)                  \
    X(cuDevicePrimaryCtxReset_v2, device, "d", 0)               \
    X(cuDevicePrimaryCtxSetFlags, device, "d", 0)               \
    X(cuDevicePrimaryCtxSetFlags_v2, device, "d", 0)            \
    X(cuDeviceGetAttribute, device, "--d", 0)                   \
    X(cuDeviceGetPCIBusId, device, "--d", 0)                    \
    X(cuDeviceGetByPCIBusId, device, "r", 0)                    \
    X(cuDeviceGetUuid, device, "-d", 0)                         \
    X(cuDeviceGetUuid_v2, device, "-d", 0)                      \
    X(cuDeviceGetLuid, device, "--d", 0)                        \
    X(cuDeviceGetNvSciSyncAttributes, device, "-d", 0)          \
    X(cuDeviceCanAccessPeer, device, "-dd", 0)                  \
    X(cuDeviceGetP2PAttribute, device, "--dd", 0)               \
    X(cuDeviceGetP2PAtomicCapabilities, device, "---dd", 0)     \
    X(cuDeviceGetDevResource, device, "d", 0)                   \
    X(cuGreenCtxCreate, device, "--d", 0)                       \
    X(cuDeviceGraphMemTrim, device, "d", 0)                     \
    X(cuDeviceGetGraphMemAttribute, device, "d", 0)             \
    X(cuDeviceSetGraphMemAttribute, device, "d", 0)             \
    X(cuDeviceRegisterAsyncNotification, device, "d", 0)        \
    X(cuDeviceUnregisterAsyncNotification, device, "d", 0)      \
    X(cuKernelGetAttribute, device, "---d", 0)                  \
    X(cuKernelSetAttribute, device, "---d", 0)                  \
    X(cuKernelSetCacheConfig, device, "--d", 0)                 \
    X(cuStreamGetDevice, device, "-r", 0)                       \
    X(cuStreamGetDevice_ptsz, device, "-r", 0)                  \
    X(cuMemcpyPeer, device, "-x-x", 0)                          \
    X(cuMemcpyPeer_ptds, device, "-x-x", 0)                     \
    X(cuMemcpyPeerAsync, device, "-x-x", 0)                     \
    X(cuMemcpyPeerAsync_ptsz, device, "-x-x", 0)                \
    X(cuMemcpy3DPeer, device, "X", 0)                           \
    X(cuMemcpy3DPeer_ptds, device, "X", 0)                      \
    X(cuMemcpy3DPeerAsync, device, "X", 0)                      \
    X(cuMemcpy3DPeerAsync_ptsz, device, "X", 0)                 \
    X(cuDeviceGetDefaultMemPool, place, "-d", 0)                \
    X(cuDeviceGetMemPool, place, "-d", 0)                       \
    X(cuDeviceSetMemPool, place, "d", 0)                        \
    X(cuMulticastAddDevice, place, "-d", 0)                     \
    X(cuMulticastUnbind, place, "-d", 0)                        \
    X(cuMulticastBindAddr_v2, place, "-d", 13010)               \
    X(cuMulticastBindMem_v2, place, "-d", 13010)                \
    X(cuMemCreate, place, "--M", 0)                             \
    X(cuMemGetAllocationGranularity, place, "-M", 0)            \
    X(cuMemSetAccess, place, "--A", 0)                          \
    X(cuMemGetAccess, place, "-L", 0)                           \
    X(cuMemPoolCreate, place, "-P", 0)                          \
    X(cuMemPoolSetAccess, place, "-A", 0)                       \
    X(cuMemPoolGetAccess, place, "--L", 0)                      \
    X(cuMemGetDefaultMemPool, place, "-L", 0)                   \
    X(cuMemGetMemPool, place, "-L", 0)                          \
    X(cuMemSetMemPool, place, "L", 0)                           \
    X(cuGraphAddMemAllocNode, place, "----G", 0)                \
    X(cuMemAdvise, place, "---d", 0)                            \
    X(cuMemAdvise_v2, place, "---l", 12020)                     \
    X(cuMemPrefetchAsync, place, "--d", 0)                      \
    X(cuMemPrefetchAsync_ptsz, place, "--d", 0)                 \
    X(cuMemPrefetchAsync_v2, place, "--l", 12020)               \
    X(cuMemPrefetchAsync_v2_ptsz, place, "--l", 12020)          \
    X(cuMemPrefetchBatchAsync, place, "---B", 0)                \
    X(cuMemPrefetchBatchAsync_ptsz, place, "---B", 0)           \
    X(cuMemDiscardAndPrefetchBatchAsync, place, "---B", 0)      \
    X(cuMemDiscardAndPrefetchBatchAsync_ptsz, place, "---B", 0) \
    X(cuMemcpyBatchAsync, place, "----H", 0)                    \
    X(cuMemcpyBatchAsync_ptsz, place, "----H", 0)               \
    X(cuMemcpyBatchAsync_v2, place, "----H", 0)                 \
    X(cuMemcpyBatchAsync_v2_ptsz, place, "----H", 0)            \
    X(cuMemcpy3DBatchAsync, place, "-O", 0)                     \
    X(cuMemcpy3DBatchAsync_ptsz, place, "-O", 0)                \
    X(cuMemcpy3DBatchAsync_v2, place, "-O", 0)                  \
    X(cuMemcpy3DBatchAsync_v2_ptsz, place, "-O", 0)             \
    X(cuMemcpyWithAttributesAsync, place, "---h", 0)            \
    X(cuMemcpyWithAttributesAsync_ptsz, place, "---h", 0)       \
    X(cuMemcpy3DWithAttributesAsync, place, "o", 0)             \
    X(cuMemcpy3DWithAttributesAsync_ptsz, place, "o", 0)

#endif
