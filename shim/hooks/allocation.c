#include "allocation.h"

#include "core/admission.h"
#include "gpu/vendor_allocation.h"
#include "process.h"
#include "reporting.h"

#include <errno.h>
#include <pthread.h>

static bool variable_has(const char *name, const char *text)
{
    return environment_get(name) && strcasestr(environment_get(name), text);
}

bool allocation_is_wrapped(void)
{
    if (process_decision())
        return admission_sizes_memory(process_decision());
    return variable_has("LD_PRELOAD", ALLOCATION_MODULE) ||
           variable_has(environment_get("GPUAFFINITY_GPU_MEMORY") ? "GPUAFFINITY_GPU_MEMORY"
                                                                  : "GPUAFFINITY_MAX_PER_GPU",
                        "auto");
}

/* 0 where the call does not say, as for a context. Negative for a call that takes no memory. The
 * letters are those of cuMemCreate. */
static long long bytes_of(const struct call *call)
{
    const struct hook *hook = call->hook;
    if ((hook->handler == HANDLER_locate && is_named(hook->letters, "--M")) ||
        (hook->handler == HANDLER_allocate && *hook->letters))
        return call->arguments[1] < INT64_MAX ? (long long)call->arguments[1] : -1;
    return hook->handler == HANDLER_allocate || hook->handler == HANDLER_retain ||
                   hook->handler == HANDLER_create
               ? 0
               : -1;
}

int allocation_retry(const struct call *call)
{
    struct decision *decision = process.decision;
    int result = CU_OUT_OF_MEMORY, saved_errno = errno, cancel_state = 0, wanted_mib = 0;
    if (!decision || !admission_sizes_memory(decision) || bytes_of(call) < 0 ||
        process_call_is_ours())
        return result;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    for (bool is_repeat = false, goes_on = true; goes_on && result == CU_OUT_OF_MEMORY;
         is_repeat = true) {
        goes_on = admission_await_memory(decision, bytes_of(call), is_repeat, &wanted_mib);
        result = call_real_once(call);
    }
    if (result == CU_OUT_OF_MEMORY &&
        atomic_exchange(&decision->wanted_mib, wanted_mib) != wanted_mib)
        reporting_at_warning();
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return result;
}
