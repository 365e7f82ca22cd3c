/* What GCC's and LLVM's offloading libraries need of the driver, beyond the rest of the stand-in,
 * to choose a device and allocate there. Streams and events do nothing, and no code can be loaded.
 */
#include "driver.h"

#include <stdint.h>

enum { NOT_SUPPORTED = 801 };

#define DEFINE(name, result) \
    int name(void);          \
    int name(void)           \
    {                        \
        return result;       \
    }
#define SUCCEEDS(name) DEFINE(name, 0)
#define IS_REFUSED(name) DEFINE(name, NOT_SUPPORTED)

/* clang-format off */
SUCCEEDS(cuCtxDestroy_v2) SUCCEEDS(cuCtxSetLimit) SUCCEEDS(cuCtxSynchronize)
SUCCEEDS(cuEventDestroy) SUCCEEDS(cuEventDestroy_v2) SUCCEEDS(cuEventQuery) SUCCEEDS(cuMemFreeHost)
SUCCEEDS(cuStreamDestroy_v2) SUCCEEDS(cuStreamQuery) SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(cuStreamWaitEvent)

IS_REFUSED(cuFuncGetAttribute) IS_REFUSED(cuGetErrorString) IS_REFUSED(cuLaunchKernel)
IS_REFUSED(cuLinkAddData_v2) IS_REFUSED(cuLinkComplete) IS_REFUSED(cuLinkCreate_v2)
IS_REFUSED(cuLinkAddData) IS_REFUSED(cuLinkCreate) IS_REFUSED(cuLinkDestroy)
IS_REFUSED(cuMemAllocAsync) IS_REFUSED(cuMemAllocHost) IS_REFUSED(cuMemAllocManaged)
IS_REFUSED(cuMemFreeAsync) IS_REFUSED(cuMemGetAddressRange_v2) IS_REFUSED(cuMemGetInfo_v2)
IS_REFUSED(cuMemHostGetDevicePointer_v2) IS_REFUSED(cuMemcpy) IS_REFUSED(cuMemcpyDtoH_v2)
IS_REFUSED(cuMemcpyHtoD_v2) IS_REFUSED(cuMemcpyPeerAsync) IS_REFUSED(cuModuleGetFunction)
IS_REFUSED(cuModuleGetGlobal_v2) IS_REFUSED(cuModuleLoad) IS_REFUSED(cuModuleLoadData)
IS_REFUSED(cuModuleLoadDataEx) IS_REFUSED(cuModuleUnload) IS_REFUSED(cuStreamAddCallback)
IS_REFUSED(cuMemAddressReserve) IS_REFUSED(cuMemAddressFree) IS_REFUSED(cuMemMap)
IS_REFUSED(cuMemUnmap) IS_REFUSED(cuMemRelease) IS_REFUSED(cuMemGetAllocationGranularity)
IS_REFUSED(cuDeviceTotalMem) IS_REFUSED(cuDeviceTotalMem_v2)
    /* clang-format on */

    int cuStreamCreate(void **stream, unsigned flags);
int cuStreamCreate(void **stream, unsigned flags)
{
    (void)flags;
    *stream = stream;
    return simCurrentGpu() ? 0 : CU_INVALID_CONTEXT;
}

int cuCtxGetLimit(size_t *limit, int kind);
int cuCtxGetLimit(size_t *limit, int kind)
{
    (void)kind;
    *limit = 1024;
    return simCurrentGpu() ? 0 : CU_INVALID_CONTEXT;
}
