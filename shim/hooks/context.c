#include "context.h"

#include "process.h"
#include "reporting.h"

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
 * current is checked (last_followed skips repeats), and the warning comes once (warned_of_leaving).
 *
 * MPI libraries visit every device while they start, and we call the driver through whatever stands
 * in for it. Neither is the program's choice, so both raise not_the_program on their thread. */
static atomic_int picked_device = UNKNOWN, mpi_device = UNKNOWN;
static void *_Atomic last_followed;
static atomic_bool context_exists, adoption_failed, warned_of_leaving;
static _Thread_local int not_the_program;
static _Thread_local bool thread_had_context;

static int home_device(const struct decision *decision)
{
    return picked_device == UNKNOWN ? decision->state.view.ordinal : picked_device;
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
    /* CUDA 11's cudaSetDevice, and cudaDeviceReset, leave a context current that is not made yet.
     */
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
    bool is_early = node->config.settings.of[KEY_CONTEXT].word == CONTEXT_EARLY &&
                    !decision->placement.claim.is_taken;
    if (is_early && !start_driver(node, diagnostics))
        return UNKNOWN;
    bool is_live = false;
    int device = device_of_thread(&node->driver, &is_live, diagnostics);
    if (is_live)
        return device;
    if (device == UNKNOWN)
        device = home_device(decision);
    return is_early && make_current(&node->driver, device, &(void *){NULL}, diagnostics) ? device
                                                                                         : UNKNOWN;
}

void context_enter_mpi(void)
{
    const struct decision *decision = process_decide(TRIGGER_MPI);
    if (not_the_program++ || !decision)
        return;
    if (!decision->state.view.gpu_count) {
        reporting_write(UNKNOWN, CONTEXT_NOT_YET);
        return;
    }
    int saved_errno = errno;
    struct diagnostics diagnostics = {0};
    int device = prepare_for_mpi(decision, &diagnostics);
    if (device != UNKNOWN && mpi_device == UNKNOWN) {
        mpi_device = device;
        context_exists = true;
    }
    process_deliver(&diagnostics);
    reporting_write(device, device == UNKNOWN ? CONTEXT_MISSED_MPI : CONTEXT_CAME_FIRST);
    errno = saved_errno;
}

int context_leave_mpi(int result)
{
    not_the_program--;
    return result;
}

/* The decision, if the method is select and the call is the program's. */
static const struct decision *selecting(void)
{
    const struct decision *decision = process_decision();
    return decision && decision->state.view.selects && !not_the_program ? decision : NULL;
}

int context_home(void)
{
    const struct decision *decision = selecting();
    return decision ? home_device(decision) : UNKNOWN;
}

void *context_adopt(bool may_create)
{
    int device = context_home(), saved_errno = errno;
    if (device == UNKNOWN || (!may_create && !context_exists) || adoption_failed)
        return NULL;
    struct diagnostics diagnostics = {0};
    void *context = NULL;
    not_the_program++;
    if (make_current(&process_decision()->node.driver, device, &context, &diagnostics)) {
        context_exists = true;
    } else {
        adoption_failed = true;
        context = NULL;
    }
    process_deliver(&diagnostics);
    reporting_write(device, CONTEXT_NOT_YET);
    not_the_program--;
    errno = saved_errno;
    return context;
}

void *context_offer(void *current)
{
    thread_had_context |= current != NULL;
    return thread_had_context ? current : context_adopt(false);
}

static void warn_of_leaving(const struct decision *decision, int device)
{
    /* A rank with several GPUs is meant to move between them. */
    if ((placement_owns(&decision->placement, device) &&
         placement_owns(&decision->placement, mpi_device)) ||
        atomic_exchange(&warned_of_leaving, true))
        return;
    struct diagnostics diagnostics = {0};
    struct arena arena = {0};
    diagnostics_warn(
        &diagnostics, SCOPE_RANK, "moved",
        arena_printf(&arena,
                     "the program moved to device %d after MPI started on device %d, which can "
                     "break or slow GPU transfers",
                     device, (int)mpi_device),
        "set method = mask to keep it on its GPU, or context = lazy if it is meant to move");
    arena_free(&arena);
    process_deliver(&diagnostics);
}

void context_follow(void *context)
{
    thread_had_context = true;
    /* cudaSetDevice comes here on every call, nearly always with the same context. */
    if (context == last_followed)
        return;
    const struct decision *decision = selecting();
    int device = UNKNOWN;
    if (!decision)
        return;
    int saved_errno = errno;
    last_followed = context;
    not_the_program++;
    if (DRIVER_CALL(&decision->node.driver, cuCtxGetDevice, &device) == CU_OK) {
        picked_device = device;
        if (mpi_device != UNKNOWN && device != mpi_device)
            warn_of_leaving(decision, device);
        reporting_write(device, CONTEXT_NOT_YET);
    }
    not_the_program--;
    errno = saved_errno;
}
