// Picks device "local rank", checks that, and sums on it in a kernel. With -DDRIVER_API it uses the
// driver alone, and with -DNESTED the kernel is launched from another kernel.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                          \
    if (int error = (call)) {                                \
        fprintf(stderr, "app: %s gives %d\n", #call, error); \
        return 1;                                            \
    }

extern "C" __global__ void add(int *sum)
{
    atomicAdd(sum, (int)threadIdx.x);
}

#ifdef NESTED
__global__ void launch_add(int *sum)
{
    add<<<1, 1000>>>(sum);
}
#endif

int main(int argc, char **argv)
{
    const char *variable = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
    int local = atoi(variable ? variable : getenv("MPI_LOCALRANKID")), sum = 0, is_client = 0;
#ifdef DRIVER_API // the argument is this file's PTX
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr memory;
    void *arguments[] = {&memory};
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, local));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxPushCurrent(context));
    CHECK(cuModuleLoad(&module, argv[argc - 1]));
    CHECK(cuModuleGetFunction(&kernel, module, "add"));
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED};
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, local},
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    size_t bytes = 0;
    properties.location = access.location;
    CHECK(cuMemGetAllocationGranularity(&bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CHECK(cuMemCreate(&handle, bytes, &properties, 0));
    CHECK(cuMemAddressReserve(&memory, bytes, 0, 0, 0));
    CHECK(cuMemMap(memory, bytes, 0, handle, 0));
    CHECK(cuMemSetAccess(memory, bytes, &access, 1));
    CHECK(cuMemsetD32(memory, 0, 1));
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1000, 1, 1, 0, NULL, arguments, NULL));
    CHECK(cuMemcpyDtoH(&sum, memory, sizeof sum));
#else // an argument is the device to pick instead
    int *memory = NULL, device = argc > 1 ? atoi(argv[1]) : local;
    char address[32];
    cudaMemPool_t pool;
    cudaMemLocation location = {cudaMemLocationTypeDevice, device};
    cudaMemAccessFlags access;
    CHECK(cudaSetDevice(device));
    CHECK(cudaDeviceGetPCIBusId(address, sizeof address, device));
    CHECK(cudaDeviceGetDefaultMemPool(&pool, device));
    CHECK(cudaMemPoolGetAccess(&access, pool, &location));
    CHECK(cudaDeviceGetAttribute(&is_client, (cudaDeviceAttr)133, device));
    CHECK(cudaMalloc(&memory, sizeof sum));
    CHECK(cudaMemset(memory, 0, sizeof sum));
#ifdef NESTED
    launch_add<<<1, 1>>>(memory);
#else
    add<<<1, 1000>>>(memory);
#endif
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(&sum, memory, sizeof sum, cudaMemcpyDeviceToHost));
#endif
    printf("sum %d%s\n", sum, is_client ? ", under MPS" : "");
    return 0;
}
