/* Under a mask, a device number that was valid before it and is not valid now folds onto the
 * rank's GPUs. All other numbers stay as they are, so the program's own mistakes are still
 * refused. */
#ifndef GPUAFFINITY_FOLD_H
#define GPUAFFINITY_FOLD_H

#include "hook.h"
#include "rank/inherited_state.h"

static inline int fold_device(const struct device_view *view, int device)
{
    return device >= view->gpu_count && device < view->fold_below ? device % view->gpu_count
                                                                  : device;
}

/* If it is set, it hears of a call in which two numbers come to mean one GPU. A list of devices to
 * try in turn is no such call. */
extern void (*_Atomic fold_on_collision)(void);

/* Calls `real` with folded arguments. What they point to is copied, never changed. `letters` says
 * what each is:
 *   -  no device            d  a device number       V  an array of them, then its length
 *   l  a cudaMemLocation    L  a pointer to one      B  an array of them, and two later its length
 *   P  cudaMemPoolProps     C  cudaMemcpy3DPeerParms G  cudaMemAllocNodeParams
 *   A  an array of cudaMemAccessDesc, then its length   M  CUmemAllocationProp
 *   h  cudaMemcpyAttributes H  an array of them, and two later its length
 *   o  cudaMemcpy3DBatchOp  O  an array of them, after its length */
int fold_call(const struct device_view *view, const char *letters, void *real, word *arguments);

/* The same, for constant letters. It spares most calls the walk through them. */
__attribute__((always_inline)) static inline int
fold_and_call(const struct device_view *view, const char *letters, void *real, WORD_PARAMETERS)
{
    if (letters[0] == 'd' && !letters[1])
        return ((int (*)(WORD_PARAMETERS))real)((word)fold_device(view, (int)w0), w1, w2, w3, w4,
                                                w5, w6, w7, w8);
    return view->fold_below ? fold_call(view, letters, real, (word[]){WORD_ARGUMENTS})
                            : ((int (*)(WORD_PARAMETERS))real)(WORD_ARGUMENTS);
}

#endif
