/* The handlers for the driver's calls that start it, or only name a device. */
#include "context.h"
#include "cuda_start.h"
#include "early_context.h"
#include "hook_table.h"
#include "numbering.h"
#include "redirect.h"
#include "reporting.h"

#include <string.h>

/* A runtime looks cuGetProcAddress itself up, and then fetches the rest through that one. */
int on_look_up(const struct call *call)
{
    const char *name = (const char *)call->arguments[0];
    void **function = (void **)call->arguments[1];
    int result = call_real(call);
    if (result != CU_OK)
        return result;
    bool by_runtime = thread.runtime_start == RUNTIME_FETCHES && call->kind != CALLER_DIRECT;
    if (is_named(name, "cuGetProcAddress"))
        thread.runtime_start = RUNTIME_FETCHES;
    *function = hook_thunk(hook_for_version(name, (int)call->arguments[2]), *function,
                           by_runtime ? CALLER_RUNTIME : CALLER_LOOKED_UP);
    return result;
}

/* It is hooked only because it ends a runtime's start: see dispatch.c. */
int on_export_table(const struct call *call)
{
    return call_real(call);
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
    cuda_start_explain_failure(result);
    if (result == CU_OK)
        process.driver_has_read_list = true;
    if (result == CU_OK && !process_call_is_ours())
        numbering_inherit();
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
    return fold_call(process_view(), NULL, call);
}

int on_identity(const struct call *call)
{
    return redirect_call(call, numbering_zero_for_identity);
}

/* Its last two letters are devices. Two names for the rank's GPU get the answer for two GPUs. */
int on_pair(const struct call *call)
{
    const word *devices = &call->arguments[strlen(call->hook->letters) - 2];
    int first = (int)devices[0], second = (int)devices[1];
    bool is_one_gpu = (!first || !second) && first + second == numbering_zero_for_identity();
    return is_one_gpu ? fold_call(process_view(), NULL, call) : on_identity(call);
}

int on_device(const struct call *call)
{
    return redirect_call(call, numbering_zero_for_state);
}

int on_locate(const struct call *call)
{
    return redirect_call(call, numbering_zero_for_memory);
}

/* How many ends of a peer call are a GPU with two names: none, one or both. */
static int ends_with_two_names(const struct call *call)
{
    int zero = numbering_applies() ? numbering_zero_for_state() : 0, current = UNKNOWN;
    if (!zero || OWN_CALL(cuCtxGetDevice, &current) != CU_OK)
        return 0;
    int peer = redirect_device_of((void *)call->arguments[0]);
    return peer == UNKNOWN ? 0 : (current == zero) + (!peer || peer == zero);
}

/* The program takes the two names for two GPUs, and may open each to the other and to a third. */
int on_enable_peer(const struct call *call)
{
    int ends = ends_with_two_names(call);
    bool is_same_name =
        ends == 2 && call->kind == CALLER_RUNTIME &&
        thread.name == (redirect_device_of((void *)call->arguments[0]) ? NAME_TRUE : NAME_0);
    int result = ends == 2 && !is_same_name ? CU_OK : on_device(call);
    return ends && result == CU_PEER_ALREADY_ENABLED ? CU_OK : result;
}

/* The access stays, since the other name may still need it. */
int on_disable_peer(const struct call *call)
{
    return ends_with_two_names(call) ? CU_OK : on_device(call);
}

int on_pointer(const struct call *call)
{
    int result = call_real(call);
    if (result == CU_OK && (int)call->arguments[1] == CU_POINTER_DEVICE && numbering_applies())
        numbering_answer((int *)call->arguments[0]);
    return result;
}

int on_pointers(const struct call *call)
{
    const int *attributes = (const int *)call->arguments[1];
    int **values = (int **)call->arguments[2], result = call_real(call);
    for (unsigned i = 0; result == CU_OK && i < (unsigned)call->arguments[0]; i++)
        if (attributes[i] == CU_POINTER_DEVICE && numbering_applies())
            numbering_answer(values[i]);
    return result;
}
