/* The handlers for the shared runtime's calls. A redirect happens below them, in the driver's. */
#include "cuda_start.h"
#include "fold.h"
#include "numbering.h"

static void start(void)
{
    if (!process.has_started_cuda)
        cuda_start(); /* which may make the choice, and with it the view */
    if (thread.stack.mpi_depth)
        thread.mpi_shares_runtime = true;
}

int on_runtime(const struct call *call)
{
    start();
    thread.stack.runtime_depth++;
    int result =
        fold_is_due(process_view()) ? fold_call(process_view(), NULL, call) : call_real(call);
    thread.stack.runtime_depth--;
    return result;
}

int on_properties(const struct call *call)
{
    start();
    return fold_call(process_view(), numbering_applies() ? numbering_zero_for_identity : NULL,
                     call);
}
