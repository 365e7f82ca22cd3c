#include "context.h"

#include "crowding.h"
#include "process.h"
#include "refusal.h"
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
 * current is checked (last_followed and last_pushed skip repeats).
 */
static atomic_int picked_device = UNKNOWN, mpi_device = UNKNOWN;
static void *_Atomic last_followed, *_Atomic last_pushed;
static atomic_bool mpi_made_context, context_exists, adoption_failed;

static _Thread_local bool thread_had_context;

static int home_device(void)
{
    return picked_device == UNKNOWN ? process_view->ordinal : picked_device;
}

static bool make_current(const struct driver *driver, int device, void **context,
                         struct diagnostics *diagnostics)
{
    thread_had_context = true;
    int result = DRIVER_CALL(driver, cuDevicePrimaryCtxRetain, context, device);
    return !crowding_explains(result, diagnostics) &&
           driver_check(diagnostics, SCOPE_RANK, "cuDevicePrimaryCtxRetain", result) &&
           DRIVER_TRY(diagnostics, SCOPE_RANK, driver, cuCtxSetCurrent, *context);
}

int context_make(int device, struct diagnostics *diagnostics)
{
    process_close_pool();
    device = device == UNKNOWN ? home_device() : device;
    return make_current(&process_decision()->node.driver, device, &(void *){NULL}, diagnostics)
               ? device
               : UNKNOWN;
}

void context_keep_for_mpi(int device)
{
    if (atomic_compare_exchange_strong(&mpi_device, &(int){UNKNOWN}, device))
        context_exists = true;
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
        crowding_note_move(device, mpi_device);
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
    refusal_note_use();
    crowding_note_use(device);
    reporting_at_use(device);
}

void context_note_found(void *context)
{
    if (mpi_made_context && process_call_is_programs()) {
        mpi_made_context = false;
        refusal_note_use();
        context_follow(context, true);
    }
}
