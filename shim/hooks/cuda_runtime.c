/* The shared runtime's calls that take or count device numbers. */
#include "hook.h"
#include "process.h"

enum { NO_DEVICE_ARGUMENT, DEVICE_IN_A, DEVICE_IN_B, DEVICE_IN_C };

/* A number that was valid before the mask folds onto the rank's GPUs. */
static word folded(const struct decision *decision, word argument)
{
    int device = (int)argument;
    if (!decision || device < decision->marker.stance.gpu_count ||
        device >= decision->marker.stance.fold_below || !decision->marker.stance.gpu_count)
        return argument;
    return device % decision->marker.stance.gpu_count;
}

static inline int call(wrapped *real, int where, word a, word b, word c)
{
    if (!real)
        return CU_NO_DEVICE;
    const struct decision *decision = process_decide(TRIGGER_CUDA);
    return real(where == DEVICE_IN_A ? folded(decision, a) : a,
                where == DEVICE_IN_B ? folded(decision, b) : b,
                where == DEVICE_IN_C ? folded(decision, c) : c, 0, 0);
}

/* One wrapper for each runtime, under that runtime's symbol version: a process may hold several,
 * and after a tail call the return address does not tell which one the caller is linked to. */
#define VERSIONED(name, where, tag, version)                              \
    EXPORTED int versioned_##name##_##tag(word a, word b, word c);        \
    __asm__(".symver versioned_" #name "_" #tag "," #name "@" version);   \
    int versioned_##name##_##tag(word a, word b, word c)                  \
    {                                                                     \
        static wrapped *_Atomic cache;                                    \
        return call(next_cached(&cache, #name, version), where, a, b, c); \
    }

#define RUNTIME(tag, version)                                       \
    VERSIONED(cudaGetDeviceCount, NO_DEVICE_ARGUMENT, tag, version) \
    VERSIONED(cudaSetDevice, DEVICE_IN_A, tag, version)             \
    VERSIONED(cudaGetDeviceProperties, DEVICE_IN_B, tag, version)   \
    VERSIONED(cudaDeviceGetAttribute, DEVICE_IN_C, tag, version)

RUNTIME(11, "libcudart.so.11.0")
RUNTIME(12, "libcudart.so.12")
RUNTIME(13, "libcudart.so.13")
VERSIONED(cudaGetDeviceProperties_v2, DEVICE_IN_B, 12, "libcudart.so.12")
