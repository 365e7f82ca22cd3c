/* The handlers for the shared runtime's calls. A redirect happens below them, in the driver's. */
#include "context.h"
#include "cuda_start.h"
#include "fold.h"
#include "process.h"
#include "redirect.h"

static int fold_at_call(const struct call *call, int zero)
{
    if (!process.has_started_cuda)
        cuda_start(); /* which may make the choice, and with it the view */
    return fold_call(process_view(), zero, call);
}

int on_runtime(const struct call *call)
{
    return fold_at_call(call, 0);
}

int on_properties(const struct call *call)
{
    return fold_at_call(call, redirect_asker(call->real) ? context_own_device() : 0);
}
