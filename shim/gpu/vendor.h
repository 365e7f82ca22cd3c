/* The little of CUDA and NVML that is used here. cuda.h renames functions by version and would make
 * the Toolkit a build dependency; tests/programs/declarations.cpp holds this against it. */
#ifndef GPUAFFINITY_VENDOR_H
#define GPUAFFINITY_VENDOR_H

#include <stddef.h>
#include <stdint.h>

enum {
    CU_OK = 0,
    CU_OUT_OF_MEMORY = 2,
    CU_NOT_INITIALIZED = 3,
    CU_STUB_LIBRARY = 34,
    CU_DEVICE_UNAVAILABLE = 46,
    CU_NO_DEVICE = 100,
    CU_INVALID_CONTEXT = 201,
    CU_NOT_FOUND = 500,
    CU_PEER_ALREADY_ENABLED = 704,
    CU_SYSTEM_NOT_READY = 802,
    CU_DRIVER_MISMATCH = 803,
    CU_MPS_CONNECTION_FAILED = 805,
    CU_MPS_MAX_CLIENTS = 808,
    CU_MPS_MAX_CONNECTIONS = 809,
    CU_ATTRIBUTE_COMPUTE_MODE = 20,
    CU_ATTRIBUTE_MPS_ENABLED = 133,
    CU_POINTER_DEVICE = 9,
};

enum {
    NV_OK = 0,
    NV_NOT_SUPPORTED = 3,
    NV_NO_PERMISSION = 4,
    NV_NOT_FOUND = 6,
    NV_INSUFFICIENT_SIZE = 7,
    NV_DRIVER_NOT_LOADED = 9,
    NV_LIBRARY_NOT_FOUND = 12,
    NV_FUNCTION_NOT_FOUND = 13,
    NV_GPU_IS_LOST = 15,
    NV_MIG_ENABLED = 1,
    NV_TEXT_SIZE = 96,
};

/* Alike in CUDA and NVML. */
enum { COMPUTE_DEFAULT = 0, COMPUTE_PROHIBITED = 2, COMPUTE_EXCLUSIVE = 3 };

struct cu_uuid {
    unsigned char bytes[16];
};

struct nv_pci {
    char short_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
};

struct nv_memory {
    unsigned long long total, free, used;
};

/* The first form of the list of processes. Later ones have changed size between drivers. */
struct nv_process {
    unsigned pid;
    unsigned long long memory;
};

#define DRIVER_FUNCTIONS(X)                   \
    X(cuInit, unsigned)                       \
    X(cuDeviceGetCount, int *)                \
    X(cuDeviceGetUuid, struct cu_uuid *, int) \
    X(cuDeviceGetPCIBusId, char *, int, int)  \
    X(cuDeviceGetName, char *, int, int)      \
    X(cuDeviceGetAttribute, int *, int, int)  \
    X(cuDevicePrimaryCtxRetain, void **, int) \
    X(cuCtxGetApiVersion, void *, unsigned *) \
    X(cuCtxGetCurrent, void **)               \
    X(cuCtxSetCurrent, void *)                \
    X(cuCtxGetDevice, int *)

#define NVML_FUNCTIONS(X)                                             \
    X(nvmlInit_v2, void)                                              \
    X(nvmlShutdown, void)                                             \
    X(nvmlDeviceGetCount_v2, unsigned *)                              \
    X(nvmlDeviceGetHandleByIndex_v2, unsigned, void **)               \
    X(nvmlDeviceGetUUID, void *, char *, unsigned)                    \
    X(nvmlDeviceGetName, void *, char *, unsigned)                    \
    X(nvmlDeviceGetPciInfo_v3, void *, struct nv_pci *)               \
    X(nvmlDeviceGetComputeMode, void *, int *)                        \
    X(nvmlDeviceGetMemoryInfo, void *, struct nv_memory *)            \
    X(nvmlDeviceGetMigMode, void *, unsigned *, unsigned *)           \
    X(nvmlDeviceGetMaxMigDeviceCount, void *, unsigned *)             \
    X(nvmlDeviceGetMigDeviceHandleByIndex, void *, unsigned, void **) \
    X(nvmlDeviceGetComputeRunningProcesses, void *, unsigned *, void *)

/* These only refine an answer, so their absence or failure goes unremarked. */
#define OPTIONAL_DRIVER_FUNCTIONS(X)     \
    X(cuDriverGetVersion, int *)         \
    X(cuDevicePrimaryCtxRelease_v2, int) \
    X(cuCtxPushCurrent_v2, void *)       \
    X(cuCtxPopCurrent_v2, void **)
#define OPTIONAL_NVML_FUNCTIONS(X)                    \
    X(nvmlSystemGetDriverVersion, char *, unsigned)   \
    X(nvmlDeviceGetGpuInstanceId, void *, unsigned *) \
    X(nvmlDeviceGetCudaComputeCapability, void *, int *, int *)

/* The runtime's structures that hold device numbers. */
struct rt_location {
    int type, id;
};
enum { RT_LOCATION_DEVICE = 1 };

struct rt_access {
    struct rt_location location;
    int flags;
};

struct rt_pool_properties {
    int allocation_type, handle_types;
    struct rt_location location;
    size_t rest[9];
};

/* The driver's CUmemAllocationProp. Its other structures are laid out as the runtime's. */
struct cu_allocation_properties {
    int allocation_type, handle_types;
    struct rt_location location;
    size_t rest[2];
};

struct rt_allocation_node {
    struct rt_pool_properties pool;
    uintptr_t accesses; /* the address of an array of struct rt_access */
    size_t access_count, bytes;
    void *memory;
};

/* The driver's CUgraphNodeParams, as a node that allocates has it. */
struct cu_graph_node {
    int type, unused[3];
    struct rt_allocation_node allocation;
    size_t rest[15];
};
enum { CU_NODE_ALLOCATION = 10 };

struct rt_copy_attributes {
    int order;
    struct rt_location source, target;
    unsigned flags;
};

struct rt_batch_copy {
    struct {
        int type;
        size_t position[3];
        struct rt_location hint;
    } sides[2];
    size_t rest[4];
};
enum { RT_OPERAND_POINTER = 1 };

struct rt_peer_copy {
    size_t source[8];
    int source_device;
    size_t target[8];
    int target_device;
    size_t extent[3];
};

/* The driver's CUDA_MEMCPY3D_PEER. */
struct cu_peer_copy {
    struct {
        size_t position[8];
        void *context;
        size_t shape[2];
    } sides[2];
    size_t extent[3];
};

/* For those lists: a struct's member, and loading it from `handle` into `table`. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name */
#define VENDOR_MEMBER(name, ...) int (*name)(__VA_ARGS__);
#define VENDOR_LOAD(name, ...) table->name = (int (*)(__VA_ARGS__))loader_symbol(handle, #name);

#endif
