/* The handlers for the driver's calls that ask for the thread's context or its device. */
#include "context.h"
#include "early_context.h"
#include "numbering.h"
#include "redirect.h"

/* Callers that are no runtime get a context that exists, on a thread that has not put its own down.
 * One that first asked for the thread's device, as GCC's offloading does, is looking for a device
 * of its own choosing. */
static bool is_offered_context(void)
{
    return !thread.has_had_context && earlier_call(1) != HANDLER_get_device;
}

/* Runtimes ask for the current context when they need one, and take device 0's if there is none. */
static void *context_for(const struct call *call)
{
    if (call->kind == CALLER_RUNTIME && process_view()->selects)
        return context_adopt(true);
    if (is_offered_context() && !thread.stack.mpi_depth &&
        atomic_exchange(&process.context_waits, false))
        return context_adopt(true);
    return is_offered_context() && process_view()->selects ? context_adopt(false) : NULL;
}

/* Asking for the context is not yet work: cudaDeviceReset asks too, and so does Numba before it
 * picks. Where a wrong guess would do harm, the caller hears that there is none, as without us, and
 * shows its need by going on to device 0. That is so where work is a request, and on an exclusive
 * GPU, where an idle context could lock out a rank that has picked it. */
static bool must_show_need(const struct call *call, const void *current)
{
    const struct decision *decision = process_decision();
    if (numbering_starts_at_0())
        return call->kind != CALLER_DIRECT &&
               (!current || current == context_primary(numbering_own_device()));
    return call->kind == CALLER_RUNTIME && !current && !process.context_exists &&
           rank_has_peers(&decision->placement.rank) &&
           decision_context_time(decision) == CONTEXT_IF_NEEDED;
}

/* The context that the program hears of, given the one that is current. */
static void *context_for_program(const struct call *call, void *current)
{
    if (numbering_awaits_first_work()) {
        if (must_show_need(call, current))
            return NULL;
        /* What others than runtimes do with a context cannot be seen. */
        if (call->kind != CALLER_RUNTIME &&
            (current ? current == context_primary(numbering_own_device())
                     : is_offered_context() && (process.context_waits || process.context_exists)))
            numbering_begin_work();
    }
    return current && !context_put_down_if_outdated() ? current : context_for(call);
}

int on_get_current(const struct call *call)
{
    void **context = (void **)call->arguments[0];
    early_context_at_call();
    int result = call_real(call);
    if (result != CU_OK || process_call_is_ours())
        return result;
    if (numbering_applies())
        *context = context_for_program(call, *context);
    else if (!*context)
        *context = context_for(call);
    thread.found_none_at = !*context && call->kind == CALLER_RUNTIME ? call->caller : NULL;
    if (*context)
        context_note_found();
    return result;
}

/* cudaGetDevice asks this, and says 0 on a thread with no context. Programs pass its answer to
 * cudaSetDevice, so it must be right; but they may also pick another, so no context is made. */
int on_get_device(const struct call *call)
{
    /* A runtime that sets up its state for a context it has just retained must hear the truth. */
    bool by_runtime = call->kind == CALLER_RUNTIME;
    if (by_runtime && earlier_call(1) == HANDLER_get_current && earlier_call(2) == HANDLER_retain)
        return call_real(call);
    if (thread.unasked_context && numbering_applies())
        context_put_down_if_outdated();
    int *device = (int *)call->arguments[0], result = redirect_call(call, numbering_zero_for_state);
    if (result != CU_INVALID_CONTEXT || !device || !by_runtime || !process_view()->selects ||
        process_call_is_ours() || numbering_default_device() == UNKNOWN)
        return result;
    /* An unused context can be given up only while no other thread has it. */
    if (!process.unused_context && !numbering_awaits_first_work())
        context_adopt(false);
    *device = numbering_default_device();
    if (numbering_applies())
        numbering_answer(device);
    return CU_OK;
}
