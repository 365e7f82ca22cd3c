/* From a stub or a thunk to its handler. */
#include "communication.h"
#include "gpu/vendor.h"
#include "hook_table.h"
#include "state.h"

enum { MPI_ERROR = 15 /* MPI_ERR_OTHER in MPICH; any non-zero value says failure */ };

static int result_with_nothing_to_wrap(const struct hook *hook)
{
    return hook->handler == HANDLER_mpi_start               ? MPI_ERROR
           : hook->handler == HANDLER_look_up               ? CU_NOT_FOUND
           : hook->handler == HANDLER_init || hook->runtime ? CU_NO_DEVICE
                                                            : CU_NOT_INITIALIZED;
}

/* A runtime fetches its functions in a row. Then it counts the devices, which it never does again,
 * reads who each one is, and asks for a private table. */
static enum runtime_start next_runtime_start(const struct call *call)
{
    switch (call->hook->handler) {
    case HANDLER_look_up:
        return thread.runtime_start == RUNTIME_FETCHES ? RUNTIME_FETCHES : RUNTIME_NOT_STARTING;
    case HANDLER_count:
        return call->kind == CALLER_RUNTIME ? RUNTIME_LISTS : RUNTIME_NOT_STARTING;
    case HANDLER_device_get:
    case HANDLER_identity:
        return thread.runtime_start == RUNTIME_LISTS ? RUNTIME_LISTS : RUNTIME_NOT_STARTING;
    default:
        return RUNTIME_NOT_STARTING;
    }
}

static int handle(const struct call *call)
{
    switch (call->hook->handler) {
#define CASE(name)       \
    case HANDLER_##name: \
        return on_##name(call);
        HANDLERS(CASE)
    default:
        return call_real(call);
    }
}

int hook_dispatch(int number, word *arguments, const void *caller);

/* Only stubs.S calls it, which link-time optimisation does not see. */
__attribute__((used)) int hook_dispatch(int number, word *arguments, const void *caller)
{
    struct call call = {.arguments = arguments, .caller = caller};
    hook_resolve(number, &call);
    if (!call.real)
        return result_with_nothing_to_wrap(call.hook);
    if (call.hook->handler == HANDLER_allocate) /* which must not change how other calls read */
        return call_real(&call);
    thread.recent_calls = thread.recent_calls << CALL_BITS | call.hook->handler;
    thread.runtime_start = next_runtime_start(&call);
    /* It holds for the calls that this one leads to, as those of a shared runtime. */
    bool is_communication = process.stage != STAGE_BYSTANDER && !thread.stack.mpi_depth &&
                            !thread.stack.runtime_depth && !thread.stack.communication_depth &&
                            communication_is_caller(caller);
    thread.stack.communication_depth += is_communication;
    int result = handle(&call);
    thread.stack.communication_depth -= is_communication;
    return result;
}
