/* The shared runtime's calls that take or count device numbers. */
#include "hook.h"
#include "process.h"

/* A number that was valid before the mask folds onto the rank's GPUs. */
static int fold(int device)
{
    const struct decision *decision = process_decision();
    const struct device_view *view = decision ? &decision->state.view : NULL;
    return view && view->gpu_count && device >= 0 && device < view->fold_below
               ? device % view->gpu_count
               : device;
}

/* One wrapper for each runtime, under that runtime's symbol version: a process may hold several,
 * and after a tail call the return address does not tell which one the caller is linked to. */
#define VERSIONED(tag, version, name, parameters, arguments)                              \
    EXPORTED int versioned_##name##_##tag parameters;                                     \
    __asm__(".symver versioned_" #name "_" #tag "," #name "@" version);                   \
    int versioned_##name##_##tag parameters                                               \
    {                                                                                     \
        static void *_Atomic cache;                                                       \
        __typeof__(versioned_##name##_##tag) *real = next_cached(&cache, #name, version); \
        if (!real)                                                                        \
            return CU_NO_DEVICE;                                                          \
        process_decide(TRIGGER_CUDA);                                                     \
        return real arguments;                                                            \
    }

#define RUNTIME(tag, version)                                                                \
    VERSIONED(tag, version, cudaGetDeviceCount, (int *count), (count))                       \
    VERSIONED(tag, version, cudaSetDevice, (int device), (fold(device)))                     \
    VERSIONED(tag, version, cudaGetDeviceProperties, (void *properties, int device),         \
              (properties, fold(device)))                                                    \
    VERSIONED(tag, version, cudaDeviceGetAttribute, (int *value, int attribute, int device), \
              (value, attribute, fold(device)))

RUNTIME(11, "libcudart.so.11.0")
RUNTIME(12, "libcudart.so.12")
RUNTIME(13, "libcudart.so.13")
VERSIONED(12, "libcudart.so.12", cudaGetDeviceProperties_v2, (void *properties, int device),
          (properties, fold(device)))
