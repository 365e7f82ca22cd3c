/* The handlers for the driver's calls that start it, or only name a device. */
#include "context.h"
#include "cuda_start.h"
#include "early_context.h"
#include "fold.h"
#include "hook_table.h"
#include "process.h"
#include "redirect.h"
#include "reporting.h"

int on_look_up(const struct call *call)
{
    const char *name = (const char *)call->arguments[0];
    void **function = (void **)call->arguments[1];
    int result = call_real(call);
    if (result == CU_OK)
        *function = hook_thunk(hook_for_version(name, (int)call->arguments[2]), *function, true);
    return result;
}

int on_init(const struct call *call)
{
    /* Some NVML builds call cuInit, which must not fix the visible GPUs before we have. */
    if (thread.stack.is_choosing && !driver_is_being_started())
        return CU_NOT_INITIALIZED;
    process_keep_list();
    if (!cuda_start())
        return CU_NO_DEVICE;
    early_context_at_call();
    int result = call_real(call);
    if (result == CU_OK)
        process.driver_has_read_list = true;
    if (thread.stack.mpi_depth && !process_call_is_ours())
        process.mpi_has_started_driver = true;
    /* Under select the program may yet pick another GPU, so the report waits for the context. */
    if (!process_view()->selects || result != CU_OK)
        reporting_at_driver(result == CU_OK ? process_view()->ordinal : UNKNOWN);
    return result;
}

int on_count(const struct call *call)
{
    early_context_at_call();
    return call_real(call);
}

/* It leaves 0 as it is, since asking for the device's handle is not yet asking for the device. */
int on_device_get(const struct call *call)
{
    return fold_call(process_view(), 0, call);
}

int on_device(const struct call *call)
{
    return redirect_call(call, redirect_asker(call->caller));
}

int on_place(const struct call *call)
{
    return fold_call(process_view(),
                     redirect_asker(call->caller) ? context_own_device() : redirect_for_memory(),
                     call);
}

/* A rank that takes device 0 for a peer's GPU and was given its own can reach that memory anyway.
 */
int on_peer(const struct call *call)
{
    struct asker *asker = redirect_asker(call->caller);
    int device = UNKNOWN;
    if (asker && redirect_context((void *)call->arguments[0]) == process.own_context &&
        OWN_CALL(cuCtxGetDevice, &device) == CU_OK && device == context_own_device())
        return CU_OK;
    return redirect_call(call, asker);
}

int on_pointer(const struct call *call)
{
    int result = call_real(call);
    if (result == CU_OK && (int)call->arguments[1] == CU_POINTER_DEVICE)
        redirect_answer(redirect_asker(call->caller), (int *)call->arguments[0]);
    return result;
}

int on_pointers(const struct call *call)
{
    const int *attributes = (const int *)call->arguments[1];
    int **values = (int **)call->arguments[2], result = call_real(call);
    struct asker *asker = result == CU_OK ? redirect_asker(call->caller) : NULL;
    for (unsigned i = 0; asker && i < (unsigned)call->arguments[0]; i++)
        if (attributes[i] == CU_POINTER_DEVICE)
            redirect_answer(asker, values[i]);
    return result;
}
