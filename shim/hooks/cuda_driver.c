/* The driver's entry points, whether linked or looked up. */
#include "announce.h"
#include "context.h"
#include "hook.h"
#include "process.h"

int on_cu_init(wrapped *real, WORDS)
{
    /* Some NVML builds call cuInit, which must not fix the visible GPUs before we have. */
    if (process_is_choosing() && !driver_is_being_started())
        return CU_NOT_INITIALIZED;
    const struct decision *decision = process_decide(TRIGGER_CUDA);
    int result = real(a, b, c, d, e);
    /* Under select the program may yet pick another GPU, so the report waits for the context. */
    if (decision && (!decision->marker.stance.selects || result != CU_OK))
        announce(result == CU_OK ? decision->marker.stance.ordinal : UNKNOWN, CONTEXT_NOT_YET);
    return result;
}

int on_get_proc_address(wrapped *real, WORDS)
{
    int result = real(a, b, c, d, e);
    handler *handle = result == CU_OK ? lookup_handler((const char *)a) : NULL;
    if (handle)
        *(void **)b = thunk_for(handle, *(void **)b);
    return result;
}

/* Runtimes ask for the current context when they need one, and take device 0's if there is none. */
int on_get_current(wrapped *real, WORDS)
{
    int result = real(a, b, c, d, e);
    if (result == CU_OK && !*(void **)a)
        *(void **)a = context_adopt(true);
    return result;
}

/* Libraries that link the driver, such as UCX, ask only to see whether the program uses CUDA. */
int on_linked_get_current(wrapped *real, WORDS)
{
    int result = real(a, b, c, d, e);
    if (result == CU_OK && !*(void **)a)
        *(void **)a = context_adopt(false);
    return result;
}

int on_set_current(wrapped *real, WORDS)
{
    int result = real(a, b, c, d, e);
    if (result == CU_OK && a)
        context_follow((void *)a);
    return result;
}

/* cudaGetDevice asks this, and says 0 on a thread with no context. Programs pass its answer to
 * cudaSetDevice, so it must be right; but they may also pick another, so no context is made. */
int on_get_device(wrapped *real, WORDS)
{
    int result = real(a, b, c, d, e);
    if (result != CU_INVALID_CONTEXT || !a || context_home() == UNKNOWN)
        return result;
    context_adopt(false);
    *(int *)a = context_home();
    return CU_OK;
}

WRAPPER(cuInit, on_cu_init, CU_NO_DEVICE)
WRAPPER(cuGetProcAddress, on_get_proc_address, CU_NOT_FOUND)
WRAPPER(cuGetProcAddress_v2, on_get_proc_address, CU_NOT_FOUND)
WRAPPER(cuCtxGetCurrent, on_linked_get_current, CU_NOT_INITIALIZED)
WRAPPER(cuCtxSetCurrent, on_set_current, CU_NOT_INITIALIZED)
