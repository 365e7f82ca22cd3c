/* Translates the device numbers in a call. Under a mask, a number that was valid before it and is
 * not valid now folds onto the rank's GPUs. Under a redirect, 0 becomes the rank's GPU. All other
 * numbers stay as they are, so the program's own mistakes are still refused. */
#ifndef GPUAFFINITY_FOLD_H
#define GPUAFFINITY_FOLD_H

#include "hook.h"
#include "rank/inherited_state.h"

static inline bool fold_is_due(const struct device_view *view)
{
    return view->fold_below || view->fold_local > 0;
}

static inline int fold_device(const struct device_view *view, int device)
{
    if (device > 0 && device == view->fold_local)
        return 0;
    return device >= view->gpu_count && device < view->fold_below ? device % view->gpu_count
                                                                  : device;
}

/* Gives the device that 0 means. It is asked only if a call names device 0, since it may wait. */
typedef int zero_function(void);

/* Calls the real function with folded arguments. With no `zero`, device 0 stays. What they point to
 * is copied, never changed. The row's letters say what each is:
 *   -  no device            d  a device number       V  an array of them, then its length
 *   l  a cudaMemLocation    L  a pointer to one      B  an array of them, and two later its length
 *   P  cudaMemPoolProps     C  cudaMemcpy3DPeerParms G  cudaMemAllocNodeParams
 *   A  an array of cudaMemAccessDesc, then its length   M  CUmemAllocationProp
 *   h  cudaMemcpyAttributes H  an array of them, and two later its length
 *   o  cudaMemcpy3DBatchOp  O  an array of them, after its length
 *   N  CUgraphNodeParams
 * These are left to redirect.h. The last three are where a call returns what it names:
 *   x  a context            X  CUDA_MEMCPY3D_PEER
 *   r  a device number      m  CUmemAllocationProp   g  cudaMemAllocNodeParams */
int fold_call(const struct device_view *view, zero_function *zero, const struct call *call);

#endif
