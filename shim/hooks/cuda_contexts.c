/* The handlers for the driver's calls that make a context, pick one, or ask for the current one. */
#include "context.h"
#include "early_context.h"
#include "fold.h"
#include "process.h"
#include "redirect.h"
#include "reporting.h"

#include <errno.h>
#include <string.h>

/* The handler of the hooked call that this thread made `count` calls before the present one. */
static enum handler earlier_call(int count)
{
    return thread.recent_calls >> count * CALL_BITS & ((1U << CALL_BITS) - 1);
}

/* For a call whose last letter is the device. Returns the device that got the context. */
static int make_context(const struct call *call, int *result)
{
    word *argument = &call->arguments[strlen(call->hook->letters) - 1];
    int device = fold_device(process_view(), (int)*argument);
    *argument = (word)(device = redirect_device(call, device));
    *result = call_real(call);
    if (*result != CU_OK)
        context_note_refusal(*result);
    return device;
}

int on_retain(const struct call *call)
{
    int result = CU_OK, device = make_context(call, &result);
    if (result == CU_OK && !process_call_is_ours())
        context_note_use(device);
    return result;
}

int on_create(const struct call *call)
{
    int result = CU_OK, device = make_context(call, &result);
    thread.has_had_context |= result == CU_OK;
    if (result == CU_OK && process_decision() && process_call_is_programs()) {
        context_note_pick(device, false, true);
        context_note_use(device);
    }
    return result;
}

/* The device of the context that was just made current, where anything depends on it. */
static int current_device(void)
{
    int device = UNKNOWN;
    const struct driver *driver =
        process_view()->selects ? &process_decision()->node.driver : reporting_driver(true);
    thread.stack.own_calls++;
    int result = driver ? DRIVER_CALL(driver, cuCtxGetDevice, &device) : CU_NOT_FOUND;
    return process_end_own_call(result) == CU_OK ? device : UNKNOWN;
}

/* A primary context's handle can be made current before the context exists, and without making it.
 * So the driver itself tells which device the caller means, and nothing is left there. */
static int pick(const struct call *call, void *_Atomic *last)
{
    void *context = (void *)call->arguments[0];
    bool is_pushed = last == &process.last_pushed;
    struct asker *asker = context ? redirect_asker(call->caller) : NULL;
    if (asker)
        call->arguments[0] = (word)(context = redirect_known_context(asker, context, is_pushed));
    int result = call_real(call);
    if (result != CU_OK || !context)
        return result;
    thread.has_had_context = true;
    /* cudaSetDevice comes here on every call, nearly always with the same context. */
    if (context == *last || !process_decision() || process_call_is_ours())
        return result;

    int saved_errno = errno, device = thread.stack.mpi_depth && !asker ? UNKNOWN : current_device();
    void *own = device == UNKNOWN ? NULL : redirect_current(call, context, device);
    if (own) {
        result = OWN_CALL(cuCtxSetCurrent, context = own);
        device = context_own_device();
    }
    if (!thread.stack.mpi_depth) {
        *last = context;
        if (device != UNKNOWN)
            context_note_pick(device, is_pushed, false);
    }
    errno = saved_errno;
    return result;
}

int on_set(const struct call *call)
{
    return pick(call, &process.last_set);
}

int on_push(const struct call *call)
{
    return pick(call, &process.last_pushed);
}

/* cudaDeviceReset asks for the current context too, and needs none. On an exclusive GPU one that we
 * made for it could lock out a rank that has picked this GPU. A runtime that does need one goes on
 * to device 0, and is redirected. */
static bool is_left_to_redirect(void)
{
    const struct decision *decision = process_decision();
    return !process.context_exists && !process.has_picked && !thread.stack.mpi_depth &&
           process.verdict == VERDICT_OPEN && rank_has_peers(&decision->placement.rank) &&
           decision_context_time(decision) == CONTEXT_IF_NEEDED;
}

/* Runtimes ask for the current context when they need one, and take device 0's if there is none.
 * Other callers get one that exists, on a thread that has not put its own down. One that first
 * asked for the thread's device, as GCC's offloading does, is looking for a device of its own
 * choosing. */
static void *context_for(const struct call *call)
{
    bool is_offered = !thread.has_had_context && earlier_call(1) != HANDLER_get_device;
    if (call->by_runtime && process_view()->selects)
        return is_left_to_redirect() ? NULL : context_adopt(true);
    if (is_offered && !thread.stack.mpi_depth && atomic_exchange(&process.context_waits, false))
        return context_adopt(true);
    return is_offered && process_view()->selects ? context_adopt(false) : NULL;
}

int on_get_current(const struct call *call)
{
    void **context = (void **)call->arguments[0];
    early_context_at_call();
    int result = call_real(call);
    if (result != CU_OK || process_call_is_ours())
        return result;
    if (!*context)
        *context = context_for(call);
    if (*context)
        context_note_found();
    return result;
}

/* cudaGetDevice asks this, and says 0 on a thread with no context. Programs pass its answer to
 * cudaSetDevice, so it must be right; but they may also pick another, so no context is made. */
int on_get_device(const struct call *call)
{
    /* A runtime that sets up its state for a context it has just retained must hear the truth. */
    bool is_setting_up = call->by_runtime && earlier_call(1) == HANDLER_get_current &&
                         earlier_call(2) == HANDLER_retain;
    struct asker *asker = is_setting_up ? NULL : redirect_asker(call->caller);
    int *device = (int *)call->arguments[0], result = redirect_call(call, asker);
    if (result != CU_INVALID_CONTEXT || !device || !call->by_runtime || !process_view()->selects ||
        process_call_is_ours())
        return result;
    if (!process.unused_context) /* which can be given up only while no other thread has it */
        context_adopt(false);
    *device = context_home();
    redirect_answer(asker, device);
    return CU_OK;
}
