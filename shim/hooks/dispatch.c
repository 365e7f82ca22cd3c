/* From a stub or a thunk to its handler. */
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

int hook_dispatch(int number, word *arguments, const void *caller);

/* Only stubs.S calls it, which link-time optimisation does not see. */
__attribute__((used)) int hook_dispatch(int number, word *arguments, const void *caller)
{
    struct call call = {.arguments = arguments, .caller = caller};
    hook_resolve(number, &call);
    if (!call.real)
        return result_with_nothing_to_wrap(call.hook);
    call.by_runtime |= hook_table_has_old_runtime;
    thread.recent_calls = thread.recent_calls << CALL_BITS | call.hook->handler;
    switch (call.hook->handler) {
#define CASE(name)       \
    case HANDLER_##name: \
        return on_##name(&call);
        HANDLERS(CASE)
    default:
        return call_real(&call);
    }
}
