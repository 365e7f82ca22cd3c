/* The driver's entry points, whether linked or looked up. */
#include "context.h"
#include "hook.h"
#include "process.h"
#include "reporting.h"

#include <stdint.h>

atomic_bool has_old_runtime;

static int on_init(int (*real)(unsigned), unsigned flags)
{
    /* Some NVML builds call cuInit, which must not fix the visible GPUs before we have. */
    if (process_is_choosing() && !driver_is_being_started())
        return CU_NOT_INITIALIZED;
    const struct decision *decision = process_decide(TRIGGER_CUDA);
    int result = real(flags);
    /* Under select the program may yet pick another GPU, so the report waits for the context. */
    if (decision && (!decision->state.view.selects || result != CU_OK))
        reporting_write(result == CU_OK ? decision->state.view.ordinal : UNKNOWN, CONTEXT_NOT_YET);
    return result;
}

/* Runtimes ask for the current context when they need one, and take device 0's if there is none. */
static int on_runtime_get_current(int (*real)(void **), void **context)
{
    int result = real(context);
    if (result == CU_OK && !*context)
        *context = context_adopt(true);
    return result;
}

/* Other callers ask whether the program uses CUDA, as UCX does, or whether they must make a context
 * on a device of their own choosing, as OpenACC does. Neither may cause one to be made. */
static int on_get_current(int (*real)(void **), void **context)
{
    if (has_old_runtime)
        return on_runtime_get_current(real, context);
    int result = real(context);
    if (result == CU_OK)
        *context = context_offer(*context);
    return result;
}

static int on_set_current(int (*real)(void *), void *context)
{
    int result = real(context);
    if (result == CU_OK && context)
        context_follow(context);
    return result;
}

/* cudaGetDevice asks this, and says 0 on a thread with no context. Programs pass its answer to
 * cudaSetDevice, so it must be right; but they may also pick another, so no context is made.
 * Only the _v2 form has `context`. */
static int on_runtime_get_device(int (*real)(int *, void *), int *device, void *context)
{
    int result = real(device, context);
    if (result != CU_INVALID_CONTEXT || !device || context_home() == UNKNOWN)
        return result;
    context_adopt(false);
    *device = context_home();
    return CU_OK;
}

static int on_get_device(int (*real)(int *, void *), int *device, void *context)
{
    return has_old_runtime ? on_runtime_get_device(real, device, context) : real(device, context);
}

/* Runtimes get their functions through cuGetProcAddress, and other callers hardly ever do. */
static any_handler *handler_for_runtime(const char *name)
{
    HANDLE(name, cuCtxGetCurrent, on_runtime_get_current);
    HANDLE(name, cuCtxGetDevice, on_runtime_get_device);
    HANDLE(name, cuCtxGetDevice_v2, on_runtime_get_device);
    return driver_handler(name);
}

/* Only the _v2 form has `status`. */
static int on_get_proc_address(int (*real)(const char *, void **, int, uint64_t, int *),
                               const char *name, void **function, int version, uint64_t flags,
                               int *status)
{
    int result = real(name, function, version, flags, status);
    any_handler *handler = result == CU_OK ? handler_for_runtime(name) : NULL;
    if (handler)
        *function = thunk_for(handler, *function);
    return result;
}

WRAPPER(cuInit, (unsigned flags), on_init, (flags), CU_NO_DEVICE)
WRAPPER(cuGetProcAddress, (const char *name, void **function, int version, uint64_t flags),
        on_get_proc_address, (name, function, version, flags, NULL), CU_NOT_FOUND)
WRAPPER(cuGetProcAddress_v2,
        (const char *name, void **function, int version, uint64_t flags, int *status),
        on_get_proc_address, (name, function, version, flags, status), CU_NOT_FOUND)
WRAPPER(cuCtxGetCurrent, (void **context), on_get_current, (context), CU_NOT_INITIALIZED)
WRAPPER(cuCtxSetCurrent, (void *context), on_set_current, (context), CU_NOT_INITIALIZED)

any_handler *driver_handler(const char *name)
{
    HANDLE(name, cuInit, on_init);
    HANDLE(name, cuGetProcAddress, on_get_proc_address);
    HANDLE(name, cuGetProcAddress_v2, on_get_proc_address);
    HANDLE(name, cuCtxGetCurrent, on_get_current);
    HANDLE(name, cuCtxSetCurrent, on_set_current);
    HANDLE(name, cuCtxGetDevice, on_get_device);
    HANDLE(name, cuCtxGetDevice_v2, on_get_device);
    return NULL;
}
