#include "context.h"

#include "cuda_start.h"
#include "next.h"
#include "process.h"
#include "refusal.h"
#include "reporting.h"
#include "util/clock.h"

#include <errno.h>
#include <stdatomic.h>

/* The state below answers two questions under select.
 *
 * Which device does a thread with no context get? The "home" device: the rank's own, until the
 * program picks another (picked_device). Only a CUDA runtime may cause that context to be made;
 * other callers get it once it exists (context_exists), and only on a thread that never had one
 * (thread_had_context). After one failure to make it, we stop trying (adoption_failed).
 *
 * Has the program left the GPU that MPI started on (mpi_device)? Each new context that it makes
 * current is checked (last_followed and last_pushed skip repeats), and the warning comes once
 * (warned_of_leaving).
 */
static atomic_int picked_device = UNKNOWN, mpi_device = UNKNOWN;
static void *_Atomic last_followed, *_Atomic last_pushed;
static atomic_bool mpi_made_context, context_exists, adoption_failed, warned_of_leaving;

static _Thread_local bool thread_had_context;

static int home_device(void)
{
    return picked_device == UNKNOWN ? process_view->ordinal : picked_device;
}

static bool make_current(const struct driver *driver, int device, void **context,
                         struct diagnostics *diagnostics)
{
    thread_had_context = true;
    return DRIVER_TRY(diagnostics, SCOPE_RANK, driver, cuDevicePrimaryCtxRetain, context, device) &&
           DRIVER_TRY(diagnostics, SCOPE_RANK, driver, cuCtxSetCurrent, *context);
}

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
static int prepare_for_mpi(const struct decision *decision, struct diagnostics *diagnostics)
{
    const struct node *node = &decision->node;
    bool is_early = decision_wants_early_context(decision);
    if (is_early && !start_driver(node, diagnostics))
        return UNKNOWN;
    bool is_live = false;
    int device = device_of_thread(&node->driver, &is_live, diagnostics);
    if (is_live)
        return device;
    if (device == UNKNOWN)
        device = home_device();
    return is_early && make_current(&node->driver, device, &(void *){NULL}, diagnostics) ? device
                                                                                         : UNKNOWN;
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

bool context_enter_mpi(const void *real)
{
    if (!is_in_real_mpi(real))
        return false;
    const struct decision *decision = process_decide(TRIGGER_MPI);
    if (process_foreign_calls++ || !decision)
        return true;
    int saved_errno = errno;
    struct diagnostics diagnostics = {0};
    int device =
        process_view->gpu_count ? prepare_for_mpi(decision, &diagnostics) : observe_for_mpi();
    if (device != UNKNOWN && mpi_device == UNKNOWN) {
        mpi_device = device;
        context_exists = true;
    }
    nvml_close(&diagnostics);
    process_deliver(&diagnostics);
    reporting_at_mpi(device);
    errno = saved_errno;
    return true;
}

int context_leave_mpi(bool was_entered, int result)
{
    if (was_entered && !--process_foreign_calls)
        process_deliver_unspoken();
    return result;
}

int context_home(void)
{
    return process_view->selects && process_call_is_programs() ? home_device() : UNKNOWN;
}

void *context_adopt(bool may_create)
{
    int device = context_home(), saved_errno = errno;
    if (device == UNKNOWN || (!may_create && !context_exists) || adoption_failed)
        return NULL;
    struct diagnostics diagnostics = {0};
    void *context = NULL;
    process_foreign_calls++;
    if (make_current(&process_decision()->node.driver, device, &context, &diagnostics)) {
        context_exists = true;
    } else {
        adoption_failed = true;
        context = NULL;
    }
    process_deliver(&diagnostics);
    reporting_at_driver(device);
    process_foreign_calls--;
    errno = saved_errno;
    return context;
}

void *context_offer(void *current)
{
    thread_had_context |= current != NULL;
    return thread_had_context ? current : context_adopt(false);
}

/* A mask would refuse a program that numbers its devices itself. One rank's move to device 0 does
 * not tell that from a program that always picks 0, so its peers get a moment to show theirs. */
static bool is_meant_to_move(const struct rank *rank, int device)
{
    enum { PATIENCE_MS = 300 };
    static const char sign[] = "picks-by-number";
    if (device)
        job_signal(rank, sign);
    return device || job_await_signal(rank, sign, clock_ms() + PATIENCE_MS);
}

static void warn_of_leaving(const struct decision *decision, int device)
{
    /* A rank with several GPUs is meant to move between them, and a job's only rank has no peer. */
    const struct rank *rank = &decision->placement.rank;
    if (rank->is_singleton || rank->world_size == 1 || cuda_start_was_too_early ||
        (placement_owns(&decision->placement, device) &&
         placement_owns(&decision->placement, mpi_device)) ||
        atomic_exchange(&warned_of_leaving, true))
        return;
    struct diagnostics diagnostics = {0};
    struct arena arena = {0};
    diagnostics_prescribe(
        &diagnostics, SCOPE_RANK, "moved",
        arena_printf(&arena,
                     "the program moved to device %d after MPI started on device %d, which can "
                     "break or slow GPU transfers",
                     device, (int)mpi_device),
        (struct cure){.settings =
                          is_meant_to_move(rank, device) ? "context = lazy" : "method = mask"});
    arena_free(&arena);
    process_deliver(&diagnostics);
}

/* The device of the context that was just made current, where anything depends on it. */
static int device_to_follow(void)
{
    int device = UNKNOWN;
    const struct driver *driver =
        process_view->selects ? &process_decision()->node.driver : reporting_driver(true);
    process_foreign_calls++;
    int result = driver ? DRIVER_CALL(driver, cuCtxGetDevice, &device) : CU_NOT_FOUND;
    process_foreign_calls--;
    return result == CU_OK ? device : UNKNOWN;
}

void context_follow(void *context, bool is_pushed)
{
    void *_Atomic *last = is_pushed ? &last_pushed : &last_followed;
    thread_had_context = true;
    /* cudaSetDevice comes here on every call, nearly always with the same context. */
    if (context == *last || !process_decision() || !process_call_is_programs())
        return;
    int saved_errno = errno, device = device_to_follow();
    *last = context;
    if (device != UNKNOWN && process_view->selects) {
        picked_device = is_pushed ? picked_device : device;
        if (mpi_device != UNKNOWN && device != mpi_device)
            warn_of_leaving(process_decision(), device);
    }
    if (device != UNKNOWN)
        reporting_at_use(device);
    errno = saved_errno;
}

void context_note_use(int device)
{
    if (!process_call_is_programs()) {
        mpi_made_context = true;
        return;
    }
    /* A new context may lie at the address of one that was destroyed. */
    last_followed = last_pushed = NULL;
    refusal_rule_out();
    reporting_at_use(device);
}

void context_note_found(void *context)
{
    if (mpi_made_context && process_call_is_programs()) {
        mpi_made_context = false;
        refusal_rule_out();
        context_follow(context, true);
    }
}
