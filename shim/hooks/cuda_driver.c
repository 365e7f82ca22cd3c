/* The driver's entry points, whether linked or looked up. */
#include "announce.h"
#include "context.h"
#include "hook.h"
#include "process.h"

atomic_bool has_old_runtime;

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
    /* This is how runtimes get their functions. */
    handle = handle == on_get_current  ? on_runtime_get_current
             : handle == on_get_device ? on_runtime_get_device
                                       : handle;
    if (handle)
        *(void **)b = thunk_for(handle, *(void **)b);
    return result;
}

/* Runtimes ask for the current context when they need one, and take device 0's if there is none. */
int on_runtime_get_current(wrapped *real, WORDS)
{
    int result = real(a, b, c, d, e);
    if (result == CU_OK && !*(void **)a)
        *(void **)a = context_adopt(true);
    return result;
}

/* Other callers ask whether the program uses CUDA, as UCX does, or whether they must make a context
 * on a device of their own choosing, as OpenACC does. Neither may cause one to be made. */
int on_get_current(wrapped *real, WORDS)
{
    if (has_old_runtime)
        return on_runtime_get_current(real, a, b, c, d, e);
    int result = real(a, b, c, d, e);
    if (result == CU_OK)
        *(void **)a = context_offer(*(void **)a);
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
int on_runtime_get_device(wrapped *real, WORDS)
{
    int result = real(a, b, c, d, e);
    if (result != CU_INVALID_CONTEXT || !a || context_home() == UNKNOWN)
        return result;
    context_adopt(false);
    *(int *)a = context_home();
    return CU_OK;
}

int on_get_device(wrapped *real, WORDS)
{
    return has_old_runtime ? on_runtime_get_device(real, a, b, c, d, e) : real(a, b, c, d, e);
}

WRAPPER(cuInit, on_cu_init, CU_NO_DEVICE)
WRAPPER(cuGetProcAddress, on_get_proc_address, CU_NOT_FOUND)
WRAPPER(cuGetProcAddress_v2, on_get_proc_address, CU_NOT_FOUND)
WRAPPER(cuCtxGetCurrent, on_get_current, CU_NOT_INITIALIZED)
WRAPPER(cuCtxSetCurrent, on_set_current, CU_NOT_INITIALIZED)
