/* The shared runtime's calls that take, give or count device numbers. A row has the name, the
 * runtimes that have it in this form, and a letter for each argument up to the last that holds a
 * device: fold.h lists the letters. A test holds this table against NVIDIA's headers and libraries.
 */
#ifndef GPUAFFINITY_RUNTIME_CALLS_H
#define GPUAFFINITY_RUNTIME_CALLS_H

#define RUNTIME_CALLS(X)                                         \
    X(cudaGetDeviceCount, ALL, "-")                              \
    X(cudaGetDevice, ALL, "-")                                   \
    X(cudaStreamGetDevice, FROM_12, "-")                         \
    X(cudaStreamGetDevice_ptsz, FROM_12, "-")                    \
    X(cudaPointerGetAttributes, ALL, "-")                        \
    X(cudaDeviceGetByPCIBusId, ALL, "-")                         \
    X(cudaSetDevice, ALL, "d")                                   \
    X(cudaDeviceGetAttribute, ALL, "--d")                        \
    X(cudaDeviceGetPCIBusId, ALL, "--d")                         \
    X(cudaDeviceGetTexture1DLinearMaxWidth, ALL, "--d")          \
    X(cudaDeviceGetNvSciSyncAttributes, ALL, "-d")               \
    X(cudaDeviceGetHostAtomicCapabilities, ONLY_13, "---d")      \
    X(cudaDeviceRegisterAsyncNotification, FROM_12, "d")         \
    X(cudaDeviceUnregisterAsyncNotification, FROM_12, "d")       \
    X(cudaDeviceGetExecutionCtx, ONLY_13, "-d")                  \
    X(cudaDeviceGetDevResource, ONLY_13, "d")                    \
    X(cudaGreenCtxCreate, ONLY_13, "--d")                        \
    X(cudaInitDevice, FROM_12, "d")                              \
    X(cudaSetValidDevices, ALL, "V")                             \
    X(cudaGLSetGLDevice, ALL, "d")                               \
    X(cudaVDPAUSetVDPAUDevice, ALL, "d")                         \
    X(cudaKernelSetAttributeForDevice, FROM_12, "---d")          \
    X(cudaArrayGetMemoryRequirements, ALL, "--d")                \
    X(cudaMipmappedArrayGetMemoryRequirements, ALL, "--d")       \
    X(cudaDeviceCanAccessPeer, ALL, "-dd")                       \
    X(cudaDeviceEnablePeerAccess, ALL, "d")                      \
    X(cudaDeviceDisablePeerAccess, ALL, "d")                     \
    X(cudaDeviceGetP2PAttribute, ALL, "--dd")                    \
    X(cudaDeviceGetP2PAtomicCapabilities, ONLY_13, "---dd")      \
    X(cudaMemcpyPeer, ALL, "-d-d")                               \
    X(cudaMemcpyPeerAsync, ALL, "-d-d")                          \
    X(cudaMemcpy3DPeer, ALL, "C")                                \
    X(cudaMemcpy3DPeer_ptds, ALL, "C")                           \
    X(cudaMemcpy3DPeerAsync, ALL, "C")                           \
    X(cudaMemcpy3DPeerAsync_ptsz, ALL, "C")                      \
    X(cudaMemcpyBatchAsync, FROM_12, "----H")                    \
    X(cudaMemcpyBatchAsync_ptsz, FROM_12, "----H")               \
    X(cudaMemcpy3DBatchAsync, FROM_12, "-O")                     \
    X(cudaMemcpy3DBatchAsync_ptsz, FROM_12, "-O")                \
    X(cudaMemcpyWithAttributesAsync, ONLY_13, "---h")            \
    X(cudaMemcpyWithAttributesAsync_ptsz, ONLY_13, "---h")       \
    X(cudaMemcpy3DWithAttributesAsync, ONLY_13, "o")             \
    X(cudaMemcpy3DWithAttributesAsync_ptsz, ONLY_13, "o")        \
    X(cudaMemAdvise, UP_TO_12, "---d")                           \
    X(cudaMemAdvise, ONLY_13, "---l")                            \
    X(cudaMemAdvise_v2, ONLY_12, "---l")                         \
    X(cudaMemPrefetchAsync, UP_TO_12, "--d")                     \
    X(cudaMemPrefetchAsync, ONLY_13, "--l")                      \
    X(cudaMemPrefetchAsync_ptsz, UP_TO_12, "--d")                \
    X(cudaMemPrefetchAsync_ptsz, ONLY_13, "--l")                 \
    X(cudaMemPrefetchAsync_v2, ONLY_12, "--l")                   \
    X(cudaMemPrefetchAsync_v2_ptsz, ONLY_12, "--l")              \
    X(cudaMemPrefetchBatchAsync, ONLY_13, "---B")                \
    X(cudaMemPrefetchBatchAsync_ptsz, ONLY_13, "---B")           \
    X(cudaMemDiscardAndPrefetchBatchAsync, ONLY_13, "---B")      \
    X(cudaMemDiscardAndPrefetchBatchAsync_ptsz, ONLY_13, "---B") \
    X(cudaDeviceGetDefaultMemPool, ALL, "-d")                    \
    X(cudaDeviceGetMemPool, ALL, "-d")                           \
    X(cudaDeviceSetMemPool, ALL, "d")                            \
    X(cudaMemGetDefaultMemPool, ONLY_13, "-L")                   \
    X(cudaMemGetMemPool, ONLY_13, "-L")                          \
    X(cudaMemSetMemPool, ONLY_13, "L")                           \
    X(cudaMemPoolCreate, ALL, "-P")                              \
    X(cudaMemPoolGetAccess, ALL, "--L")                          \
    X(cudaMemPoolSetAccess, ALL, "-A")                           \
    X(cudaGraphAddMemAllocNode, ALL, "----G")                    \
    X(cudaDeviceGraphMemTrim, ALL, "d")                          \
    X(cudaDeviceGetGraphMemAttribute, ALL, "d")                  \
    X(cudaDeviceSetGraphMemAttribute, ALL, "d")

/* These answer from what the runtime read at its start, so the driver's hooks cannot redirect them.
 */
#define PROPERTY_CALLS(X)                 \
    X(cudaGetDeviceProperties, ALL, "-d") \
    X(cudaGetDeviceProperties_v2, ONLY_12, "-d")

#endif
