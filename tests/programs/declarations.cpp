// Compiles only if shim/gpu/vendor.h agrees with NVIDIA's headers.
#include "gpu/vendor_copies.h"
#include "gpu/vendor_usage.h"

#include <cstddef>
#include <cuda.h>
#include <driver_types.h>
#include <nvml.h>
#include <type_traits>

// What the calling convention sees of a type. void * stands for any handle, buffer or address.
template <typename Ours, typename Theirs> constexpr bool alike()
{
    if constexpr (std::is_same_v<Ours, void *> && std::is_same_v<Theirs, CUdeviceptr>)
        return sizeof(Ours) == sizeof(Theirs);
    else if constexpr (std::is_same_v<Ours, const void *>)
        return std::is_same_v<Ours, Theirs>;
    else if constexpr (std::is_pointer_v<Ours> != std::is_pointer_v<Theirs>)
        return false;
    else if constexpr (std::is_same_v<Ours, void *>)
        return true;
    else if constexpr (std::is_pointer_v<Ours>)
        return alike<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
    else
        return sizeof(Ours) == sizeof(Theirs);
}

template <typename... Ours, typename Result, typename... Theirs>
constexpr bool alike_functions(int (*)(Ours...), Result (*)(Theirs...))
{
    return alike<int, Result>() && (alike<Ours, Theirs>() && ...);
}

#define CHECK(name, ...)                                                                       \
    static_assert(alike_functions((int (*)(__VA_ARGS__)) nullptr, (decltype(&(name)))nullptr), \
                  #name);
DRIVER_FUNCTIONS(CHECK)
NVML_FUNCTIONS(CHECK)
OPTIONAL_DRIVER_FUNCTIONS(CHECK)
OPTIONAL_NVML_FUNCTIONS(CHECK)
USAGE_NVML_FUNCTIONS(CHECK)
COPY_FUNCTIONS(CHECK)

#define SAME(ours, theirs) static_assert(long(ours) == long(theirs), #ours)
SAME(CU_IPC_LAZY_PEER_ACCESS, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
SAME(CU_OK, CUDA_SUCCESS);
SAME(CU_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
SAME(CU_NOT_INITIALIZED, CUDA_ERROR_NOT_INITIALIZED);
SAME(CU_STUB_LIBRARY, CUDA_ERROR_STUB_LIBRARY);
SAME(CU_DEVICE_UNAVAILABLE, CUDA_ERROR_DEVICE_UNAVAILABLE);
SAME(CU_NO_DEVICE, CUDA_ERROR_NO_DEVICE);
SAME(CU_INVALID_CONTEXT, CUDA_ERROR_INVALID_CONTEXT);
SAME(CU_NOT_FOUND, CUDA_ERROR_NOT_FOUND);
SAME(CU_SYSTEM_NOT_READY, CUDA_ERROR_SYSTEM_NOT_READY);
SAME(CU_DRIVER_MISMATCH, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
SAME(CU_MPS_CONNECTION_FAILED, CUDA_ERROR_MPS_CONNECTION_FAILED);
SAME(CU_MPS_MAX_CLIENTS, CUDA_ERROR_MPS_MAX_CLIENTS_REACHED);
SAME(CU_MPS_MAX_CONNECTIONS, CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED);
SAME(CU_ATTRIBUTE_COMPUTE_MODE, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE);
SAME(CU_POINTER_DEVICE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
SAME(NV_UTILIZATION_SAMPLES, NVML_GPU_UTILIZATION_SAMPLES);
SAME(NV_GPM_VERSION, NVML_GPM_METRICS_GET_VERSION);
SAME(NV_GPM_VERSION, NVML_GPM_SUPPORT_VERSION);
SAME(NV_GPM_BUSY, NVML_GPM_METRIC_GRAPHICS_UTIL);
SAME(NV_GPM_SMS, NVML_GPM_METRIC_SM_UTIL);
SAME(NV_GPM_INTEGER, NVML_GPM_METRIC_INTEGER_UTIL);
SAME(NV_GPM_TENSOR, NVML_GPM_METRIC_ANY_TENSOR_UTIL);
SAME(NV_GPM_FP64, NVML_GPM_METRIC_FP64_UTIL);
SAME(NV_GPM_FP32, NVML_GPM_METRIC_FP32_UTIL);
SAME(NV_GPM_FP16, NVML_GPM_METRIC_FP16_UTIL);
SAME(NV_CLOCK_SM, NVML_CLOCK_SM);
SAME(sizeof(nv_gpm_metric), sizeof(nvmlGpmMetric_t));
SAME(offsetof(nv_gpm_request, metrics), offsetof(nvmlGpmMetricsGet_t, metrics));
SAME(offsetof(nv_process, memory), offsetof(nvmlProcessInfo_v1_t, usedGpuMemory));
SAME(sizeof(nv_process), sizeof(nvmlProcessInfo_v1_t));
static_assert(sizeof(nv_gpm_request) >= sizeof(nvmlGpmMetricsGet_t));
SAME(NV_OK, NVML_SUCCESS);
SAME(NV_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME(NV_NO_PERMISSION, NVML_ERROR_NO_PERMISSION);
SAME(NV_NOT_FOUND, NVML_ERROR_NOT_FOUND);
SAME(NV_INSUFFICIENT_SIZE, NVML_ERROR_INSUFFICIENT_SIZE);
SAME(NV_DRIVER_NOT_LOADED, NVML_ERROR_DRIVER_NOT_LOADED);
SAME(NV_LIBRARY_NOT_FOUND, NVML_ERROR_LIBRARY_NOT_FOUND);
SAME(NV_FUNCTION_NOT_FOUND, NVML_ERROR_FUNCTION_NOT_FOUND);
SAME(NV_MIG_ENABLED, NVML_DEVICE_MIG_ENABLE);
SAME(NV_TEXT_SIZE, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
SAME(COMPUTE_DEFAULT, CU_COMPUTEMODE_DEFAULT);
SAME(COMPUTE_PROHIBITED, CU_COMPUTEMODE_PROHIBITED);
SAME(COMPUTE_EXCLUSIVE, CU_COMPUTEMODE_EXCLUSIVE_PROCESS);
SAME(COMPUTE_DEFAULT, NVML_COMPUTEMODE_DEFAULT);
SAME(COMPUTE_PROHIBITED, NVML_COMPUTEMODE_PROHIBITED);
SAME(COMPUTE_EXCLUSIVE, NVML_COMPUTEMODE_EXCLUSIVE_PROCESS);
SAME(offsetof(nv_pci, bus_id), offsetof(nvmlPciInfo_t, busId));
SAME(offsetof(nv_memory, total), offsetof(nvmlMemory_t, total));
SAME(NV_GPU_IS_LOST, NVML_ERROR_GPU_IS_LOST);
SAME(CU_ATTRIBUTE_MPS_ENABLED, CU_DEVICE_ATTRIBUTE_MPS_ENABLED);
SAME(RT_LOCATION_DEVICE, cudaMemLocationTypeDevice);
SAME(sizeof(rt_location), sizeof(cudaMemLocation));
SAME(sizeof(rt_access), sizeof(cudaMemAccessDesc));
SAME(sizeof(rt_pool_properties), sizeof(cudaMemPoolProps));
SAME(offsetof(rt_pool_properties, location), offsetof(cudaMemPoolProps, location));
SAME(sizeof(rt_allocation_node), sizeof(cudaMemAllocNodeParams));
SAME(offsetof(rt_allocation_node, memory), offsetof(cudaMemAllocNodeParams, dptr));
SAME(sizeof(rt_peer_copy), sizeof(cudaMemcpy3DPeerParms));
SAME(offsetof(rt_peer_copy, source_device), offsetof(cudaMemcpy3DPeerParms, srcDevice));
SAME(offsetof(rt_peer_copy, target_device), offsetof(cudaMemcpy3DPeerParms, dstDevice));
SAME(sizeof(cu_peer_copy), sizeof(CUDA_MEMCPY3D_PEER));
SAME(offsetof(cu_peer_copy, sides[1].context), offsetof(CUDA_MEMCPY3D_PEER, dstContext));
SAME(RT_LOCATION_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE);
SAME(sizeof(rt_access), sizeof(CUmemAccessDesc));
SAME(sizeof(rt_pool_properties), sizeof(CUmemPoolProps));
SAME(offsetof(rt_pool_properties, location), offsetof(CUmemPoolProps, location));
SAME(sizeof(cu_allocation_properties), sizeof(CUmemAllocationProp));
SAME(offsetof(cu_allocation_properties, location), offsetof(CUmemAllocationProp, location));
SAME(CU_PEER_ALREADY_ENABLED, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
#if CUDA_VERSION >= 12080
SAME(CU_NODE_ALLOCATION, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
SAME(sizeof(cu_graph_node), sizeof(CUgraphNodeParams));
SAME(offsetof(cu_graph_node, allocation.memory), offsetof(CUgraphNodeParams, alloc.dptr));
SAME(sizeof(rt_copy_attributes), sizeof(CUmemcpyAttributes));
SAME(offsetof(rt_copy_attributes, target), offsetof(cudaMemcpyAttributes, dstLocHint));
SAME(sizeof(rt_batch_copy), sizeof(CUDA_MEMCPY3D_BATCH_OP));
SAME(offsetof(rt_batch_copy, sides[1].hint), offsetof(cudaMemcpy3DBatchOp, dst.op.ptr.locHint));
SAME(RT_OPERAND_POINTER, CU_MEMCPY_OPERAND_TYPE_POINTER);
#endif
