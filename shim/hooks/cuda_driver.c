/* The driver's entry points, whether linked or looked up. */
#include "context.h"
#include "crowding.h"
#include "cuda_start.h"
#include "driver_calls.h"
#include "early_context.h"
#include "fold.h"
#include "process.h"
#include "refusal.h"
#include "reporting.h"

atomic_bool has_old_runtime;

static int on_init(int (*real)(unsigned), unsigned flags)
{
    /* Some NVML builds call cuInit, which must not fix the visible GPUs before we have. */
    if (process_is_choosing() && !driver_is_being_started())
        return CU_NOT_INITIALIZED;
    process_keep_list();
    cuda_start();
    early_context_at_call(true);
    int result = real(flags);
    cuda_start_finish(result);
    /* Under select the program may yet pick another GPU, so the report waits for the context. */
    if (!process_view->selects || result != CU_OK)
        reporting_at_driver(result == CU_OK ? process_view->ordinal : UNKNOWN);
    return result;
}

static int on_get_count(int (*real)(int *), int *count)
{
    early_context_at_call(false);
    refusal_note_count(false);
    return real(count);
}

static int on_device_get(int (*real)(int *, int), int *device, int ordinal)
{
    return real(device, fold_device(process_view, ordinal));
}

static int on_retain(int (*real)(void **, int), void **context, int device)
{
    int result = real(context, device);
    if (result == CU_OK)
        context_note_use(device);
    else
        crowding_note_refusal(result);
    return result;
}

/* The forms of cuCtxCreate differ in where the device stands, so the new context is asked. */
static int on_create(int (*real)(void **, word, word, word, word), void **context, word w1, word w2,
                     word w3, word w4)
{
    int result = real(context, w1, w2, w3, w4);
    if (result == CU_OK) {
        context_note_use(UNKNOWN);
        context_follow(*context, false);
    } else {
        crowding_note_refusal(result);
    }
    return result;
}

static int on_push(int (*real)(void *), void *context)
{
    int result = real(context);
    if (result == CU_OK)
        context_follow(context, true);
    return result;
}

/* Runtimes ask for the current context when they need one, and take device 0's if there is none. */
static int on_runtime_get_current(int (*real)(void **), void **context)
{
    early_context_at_call(false);
    int result = real(context);
    if (result == CU_OK && !*context)
        *context = context_adopt(true);
    else if (result == CU_OK)
        context_note_found(*context);
    return result;
}

/* Other callers ask whether the program uses CUDA, as UCX does, or whether they must make a context
 * on a device of their own choosing, as OpenACC does. Neither may cause one to be made. */
static int on_get_current(int (*real)(void **), void **context)
{
    early_context_at_call(false);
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
        context_follow(context, false);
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
WRAPPER(cuDeviceGetCount, (int *count), on_get_count, (count), CU_NOT_INITIALIZED)
WRAPPER(cuDeviceGet, (int *device, int ordinal), on_device_get, (device, ordinal),
        CU_NOT_INITIALIZED)
WRAPPER(cuDevicePrimaryCtxRetain, (void **context, int device), on_retain, (context, device),
        CU_NOT_INITIALIZED)
WRAPPER(cuCtxPushCurrent_v2, (void *context), on_push, (context), CU_NOT_INITIALIZED)

#define CREATE_WRAPPER(name)                                                       \
    WRAPPER(name, (void **context, word w1, word w2, word w3, word w4), on_create, \
            (context, w1, w2, w3, w4), CU_NOT_INITIALIZED)
CREATE_WRAPPER(cuCtxCreate_v2)
CREATE_WRAPPER(cuCtxCreate_v3)
CREATE_WRAPPER(cuCtxCreate_v4)

#define FOLDING_WRAPPER(name, letters)                                     \
    static int on_##name(void *real, WORD_PARAMETERS)                      \
    {                                                                      \
        return fold_and_call(process_view, letters, real, WORD_ARGUMENTS); \
    }                                                                      \
    WRAPPER(name, (WORD_PARAMETERS), on_##name, (WORD_ARGUMENTS), CU_NOT_INITIALIZED)
DRIVER_CALLS(FOLDING_WRAPPER)

any_handler *driver_handler(const char *name)
{
#define HANDLE_FOLDING(call, letters) HANDLE(name, call, on_##call);
    DRIVER_CALLS(HANDLE_FOLDING)
    HANDLE(name, cuDeviceGetCount, on_get_count);
    HANDLE(name, cuDeviceGet, on_device_get);
    HANDLE(name, cuDevicePrimaryCtxRetain, on_retain);
    HANDLE(name, cuCtxPushCurrent, on_push);
    HANDLE(name, cuCtxPushCurrent_v2, on_push);
    HANDLE(name, cuCtxCreate, on_create);
    HANDLE(name, cuCtxCreate_v2, on_create);
    HANDLE(name, cuCtxCreate_v3, on_create);
    HANDLE(name, cuCtxCreate_v4, on_create);
    HANDLE(name, cuInit, on_init);
    HANDLE(name, cuGetProcAddress, on_get_proc_address);
    HANDLE(name, cuGetProcAddress_v2, on_get_proc_address);
    HANDLE(name, cuCtxGetCurrent, on_get_current);
    HANDLE(name, cuCtxSetCurrent, on_set_current);
    HANDLE(name, cuCtxGetDevice, on_get_device);
    HANDLE(name, cuCtxGetDevice_v2, on_get_device);
    return NULL;
}
