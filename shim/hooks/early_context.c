#include "early_context.h"

#include "context.h"
#include "next.h"
#include "process.h"
#include "reporting.h"

#include <errno.h>
#include <stdlib.h>

static atomic_bool is_waiting; /* MPI has been started, and the context waits for its first user */
static atomic_bool was_withheld; /* from MPI, on a guess from the script's text */
static _Thread_local struct {
    int depth;
    bool is_watched, has_asked; /* whether MPI calls the driver is noted, and its result */
    int device;
} mpi_start;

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
    device = is_live ? device : may_make ? context_make(device, diagnostics) : UNKNOWN;
    if (device != UNKNOWN)
        context_keep_for_mpi(device);
    return device;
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

static bool has_started_driver(const struct decision *decision)
{
    return DRIVER_CALL(&decision->node.driver, cuDeviceGetCount, &(int){0}) == CU_OK;
}

bool early_context_enter_mpi(const void *real)
{
    if (!is_in_real_mpi(real))
        return false;
    const struct decision *decision = process_decide(TRIGGER_MPI);
    process_foreign_calls++;
    if (mpi_start.depth++ || !decision)
        return true;

    int saved_errno = errno;
    struct diagnostics diagnostics = {0};
    enum context_time time =
        process_view->gpu_count ? decision_context_time(decision) : CONTEXT_NEVER;
    /* Once the driver has read the list, there is nothing to wait for. */
    bool is_due = time == CONTEXT_BEFORE_MPI ||
                  (time == CONTEXT_AT_FIRST_CALL && has_started_driver(decision));
    int device = process_view->gpu_count ? prepare_for_mpi(decision, is_due, &diagnostics)
                                         : observe_for_mpi();
    is_waiting = time != CONTEXT_NEVER && !is_due && device == UNKNOWN;
    mpi_start.is_watched = !is_due && device == UNKNOWN &&
                           (is_waiting || process_names_is_interpreter(&decision->node.names));
    mpi_start.has_asked = false;
    mpi_start.device = device;
    if (!mpi_start.is_watched)
        nvml_close(&diagnostics);
    process_deliver(&diagnostics);
    if (!mpi_start.is_watched)
        reporting_at_mpi(device, true);
    errno = saved_errno;
    return true;
}

int early_context_leave_mpi(bool was_entered, int result)
{
    if (!was_entered)
        return result;
    if (!--mpi_start.depth && mpi_start.is_watched) {
        int saved_errno = errno;
        struct diagnostics diagnostics = {0};
        mpi_start.is_watched = false;
        if (decision_context_time(process_decision()) == CONTEXT_IF_MPI_ASKS)
            is_waiting = false;
        nvml_close(&diagnostics);
        process_deliver(&diagnostics);
        reporting_at_mpi(mpi_start.device, mpi_start.has_asked);
        errno = saved_errno;
    }
    process_foreign_calls--;
    if (!mpi_start.depth)
        process_deliver_unspoken();
    return result;
}

static void withhold(const struct decision *decision)
{
    struct arena arena = {0};
    struct diagnostics diagnostics = {0};
    if (mpi_start.depth && !atomic_exchange(&was_withheld, true))
        script_note_main(&arena, decision->node.names.program, &diagnostics);
    process_deliver(&diagnostics);
    arena_free(&arena);
}

static void make_on_demand(const struct decision *decision)
{
    struct diagnostics diagnostics = {0};
    if (was_withheld)
        diagnostics_advise(&diagnostics, SCOPE_SOME_RANKS, "context-withheld",
                           "MPI got no CUDA context, which can slow GPU transfers: the script's "
                           "text sets " VISIBLE_VARIABLE ", but the list never changed",
                           (struct cure){.settings = "context = always"});
    process_foreign_calls++;
    mpi_start.device = prepare_for_mpi(decision, true, &diagnostics);
    process_deliver(&diagnostics);
    if (!mpi_start.depth)
        reporting_at_driver(mpi_start.device);
    process_foreign_calls--;
}

void early_context_at_call(bool starts_driver)
{
    if (mpi_start.is_watched && !process_is_choosing())
        mpi_start.has_asked = true;
    if (!is_waiting || process_is_choosing())
        return;
    const struct decision *decision = process_decide(TRIGGER_CUDA); /* anew in a pool's worker */
    bool is_programs_start = starts_driver && process_call_is_programs();
    if (!decision || process_has_given_way() ||
        !text_same(getenv(VISIBLE_VARIABLE), decision->state.written))
        return;
    int saved_errno = errno;
    if (decision->script.assigns && !is_programs_start)
        withhold(decision);
    else if (atomic_exchange(&is_waiting, false))
        make_on_demand(decision);
    errno = saved_errno;
}
