#include "early_context.h"

#include "context.h"
#include "cuda_trace.h"
#include "hook.h"
#include "next.h"
#include "numbering.h"
#include "process.h"
#include "reporting.h"

#include <errno.h>

/* The device of this thread's context, or UNKNOWN if it has none that works. */
static int device_of_thread(const struct driver *driver, bool *is_live,
                            struct diagnostics *diagnostics)
{
    void *context = NULL;
    int device = UNKNOWN;
    int result = DRIVER_CALL(driver, cuCtxGetCurrent, &context);
    *is_live = false;
    if (result == CU_NOT_INITIALIZED ||
        !driver_check(diagnostics, SCOPE_NODE, "cuCtxGetCurrent", result) || !context ||
        !DRIVER_TRY(diagnostics, SCOPE_NODE, driver, cuCtxGetDevice, &device))
        return UNKNOWN;
    /* CUDA 11's cudaSetDevice, and cudaDeviceReset, leave a context current that is not
     * made yet. */
    result = DRIVER_CALL(driver, cuCtxGetApiVersion, context, &(unsigned){0});
    *is_live = result == CU_OK;
    if (result != CU_INVALID_CONTEXT)
        driver_check(diagnostics, SCOPE_NODE, "cuCtxGetApiVersion", result);
    return device;
}

static bool start_driver(const struct node *node, struct diagnostics *diagnostics)
{
    /* With no NVML to say otherwise, finding no GPU only means a node without one. */
    int result = driver_start(&node->driver, diagnostics);
    if (result == CU_NO_DEVICE &&
        (node->set.node_is_known || node->config.settings.of[KEY_STRICT].word == STRICT_YES))
        driver_check(diagnostics, SCOPE_GPU_RANKS, "cuInit", result);
    return result == CU_OK;
}

/* Returns the device whose context is current for MPI, or UNKNOWN. */
static int prepare_for_mpi(const struct decision *decision, bool may_make,
                           struct diagnostics *diagnostics)
{
    const struct node *node = &decision->node;
    if (may_make && !start_driver(node, diagnostics))
        return UNKNOWN;
    bool is_live = false;
    int device = device_of_thread(&node->driver, &is_live, diagnostics);
    process.context_exists |= is_live;
    return is_live ? device : may_make ? context_make_early(device, diagnostics) : UNKNOWN;
}

/* For a process that we have given no GPU. */
static int observe_for_mpi(void)
{
    struct diagnostics ignored = {0};
    bool is_live = false;
    const struct driver *driver = reporting_driver(false);
    int device = driver ? device_of_thread(driver, &is_live, &ignored) : UNKNOWN;
    diagnostics_free(&ignored);
    return is_live ? device : UNKNOWN;
}

static enum context_time context_time(const struct decision *decision)
{
    enum context_time time =
        process_view()->gpu_count ? decision_context_time(decision) : CONTEXT_NEVER;
    /* The libraries that came after the decision's list are those that we have loaded. */
    bool is_needless = time == CONTEXT_BEFORE_MPI && !process.has_started_cuda &&
                       decision->node.config.settings.of[KEY_CONTEXT].word != CONTEXT_ALWAYS &&
                       !cuda_trace_is_found(decision->node.names.libraries.count);
    return is_needless ? CONTEXT_ON_DEMAND : time;
}

static void enter_mpi(const struct decision *decision)
{
    struct diagnostics diagnostics = {0};
    enum context_time time = context_time(decision);
    thread.stack.own_calls++;
    int device = process_view()->gpu_count
                     ? prepare_for_mpi(decision, time == CONTEXT_BEFORE_MPI, &diagnostics)
                     : observe_for_mpi();
    thread.stack.own_calls--;
    bool is_missing = time != CONTEXT_BEFORE_MPI && device == UNKNOWN;
    process.context_waits =
        is_missing && (time == CONTEXT_ON_DEMAND || time == CONTEXT_IF_MPI_ASKS);
    thread.mpi_is_watched = is_missing && (time != CONTEXT_NEVER ||
                                           process_names_is_interpreter(&decision->node.names));
    thread.mpi_has_asked = false;
    thread.mpi_start_device = device;
    if (!thread.mpi_is_watched)
        nvml_close(&diagnostics);
    process_deliver(&diagnostics);
    if (!thread.mpi_is_watched)
        reporting_at_mpi(device, true);
}

/* An MPI that visits every device may leave device 0's context current, which is nobody's pick. And
 * a runtime that MPI has used would not ask for the context again, so that the program's first work
 * would go unseen. */
static void put_down_context_of_mpi(void)
{
    int device = UNKNOWN;
    if (process_view()->selects && OWN_CALL(cuCtxGetDevice, &device) == CU_OK &&
        ((!device && numbering_default_device() > 0) ||
         (thread.mpi_shares_runtime && numbering_awaits_first_work())))
        context_put_down();
}

static void leave_mpi(const struct decision *decision)
{
    struct diagnostics diagnostics = {0};
    put_down_context_of_mpi();
    process.last_set = NULL; /* so that the report learns where the program's work begins */
    if (thread.mpi_is_watched) {
        enum context_time time = decision_context_time(decision);
        thread.mpi_is_watched = false;
        if (time == CONTEXT_IF_MPI_ASKS)
            process.context_waits = false;
        if (time == CONTEXT_IF_NEEDED && thread.mpi_has_asked)
            diagnostics_note(&diagnostics, "exclusive-mode",
                             "MPI got no context, since an idle one would lock others out of a "
                             "GPU in exclusive mode",
                             NULL);
        nvml_close(&diagnostics);
        process_deliver(&diagnostics);
        reporting_at_mpi(thread.mpi_start_device, thread.mpi_has_asked);
    }
    process_deliver_unspoken();
}

/* Calls nest, as when a profiler's MPI_Init calls PMPI_Init. */
int on_mpi_start(const struct call *call)
{
    if (!is_in_real_mpi(call->real))
        return call_real(call);
    const struct decision *decision = process_decide(TRIGGER_MPI);
    bool is_outermost = !thread.stack.mpi_depth++ && decision;
    int saved_errno = errno;
    if (is_outermost)
        enter_mpi(decision);
    errno = saved_errno;
    int result = call_real(call);
    saved_errno = errno;
    if (is_outermost && process_decision() == decision) /* and not in a child that MPI has forked */
        leave_mpi(decision);
    thread.stack.mpi_depth--;
    errno = saved_errno;
    return result;
}

void early_context_at_call(void)
{
    if (!thread.mpi_is_watched || process_call_is_ours())
        return;
    const struct decision *decision = process_decision();
    thread.mpi_has_asked = true;
    if (process_has_given_way() || process_has_set_list() ||
        !atomic_exchange(&process.context_waits, false))
        return;
    int saved_errno = errno;
    struct diagnostics diagnostics = {0};
    thread.stack.own_calls++;
    thread.mpi_start_device = prepare_for_mpi(decision, true, &diagnostics);
    thread.stack.own_calls--;
    process_deliver(&diagnostics);
    errno = saved_errno;
}
