/* The part of the CUDA runtime that the stand-in offers, for machines without the Toolkit. */
#ifndef SIM_CUDA_RUNTIME_H
#define SIM_CUDA_RUNTIME_H

#include <stddef.h>

typedef int cudaError_t;
enum { cudaSuccess = 0 };

/* Both begin as the real ones do, and are no shorter. */
struct cudaDeviceProp {
    char name[256];
    unsigned char uuid[16];
    long rest[480];
};
struct cudaPointerAttributes {
    int type, device;
    long rest[16];
};

cudaError_t cudaRuntimeGetVersion(int *version);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDevice(int *device);
cudaError_t cudaGetDeviceProperties(void *properties, int device);
cudaError_t cudaGetDeviceProperties_v2(void *properties, int device);
cudaError_t cudaDeviceGetAttribute(int *value, int attribute, int device);
cudaError_t cudaDeviceGetPCIBusId(char *text, int size, int device);
cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer);
cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags);
cudaError_t cudaDeviceDisablePeerAccess(int peer);
cudaError_t cudaDeviceGetDefaultMemPool(void **pool, int device);
cudaError_t cudaSetDeviceFlags(unsigned flags);
cudaError_t cudaDeviceReset(void);
cudaError_t cudaMemcpyPeer(void *target, int target_device, const void *source, int source_device,
                           size_t size);
/* `place` is a device's number, or from version 13 on a cudaMemLocation. */
cudaError_t cudaMemPrefetchAsync(const void *memory, size_t size, size_t place, size_t flags,
                                 void *stream);
cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *memory);
cudaError_t cudaMalloc(void **memory, size_t size);
cudaError_t cudaFree(void *memory);

#endif
