#include "context.h"

#include "announce.h"
#include "process.h"

#include <errno.h>
#include <stdatomic.h>

static atomic_int picked_device = UNKNOWN; /* by the program, under select */
static atomic_int mpi_device = UNKNOWN;    /* of the context that was current when MPI started */
static void *_Atomic last_followed;
static atomic_bool context_exists, adoption_failed, warned_of_leaving;

/* MPI libraries visit every device while they start, and we call the driver through whatever stands
 * in for it. Neither is the program's choice. */
static _Thread_local int not_the_program;
static _Thread_local bool thread_had_context;

static int home_device(const struct decision *decision)
{
    return picked_device == UNKNOWN ? decision->marker.stance.ordinal : picked_device;
}

static bool make_current(const struct driver *driver, int device, void **context,
                         struct notes *notes)
{
    thread_had_context = true;
    return DRIVER_TRY(notes, NOTE_RANK, driver, cuDevicePrimaryCtxRetain, context, device) &&
           DRIVER_TRY(notes, NOTE_RANK, driver, cuCtxSetCurrent, *context);
}

/* The device of this thread's context, or UNKNOWN if it has none that works. */
static int device_of_thread(const struct driver *driver, bool *is_live, struct notes *notes)
{
    void *context = NULL;
    int device = UNKNOWN;
    int result = DRIVER_CALL(driver, cuCtxGetCurrent, &context);
    *is_live = false;
    if (result == CU_NOT_INITIALIZED ||
        !driver_check(notes, NOTE_NODE, "cuCtxGetCurrent", result) || !context ||
        !DRIVER_TRY(notes, NOTE_NODE, driver, cuCtxGetDevice, &device))
        return UNKNOWN;
    /* CUDA 11's cudaSetDevice, and cudaDeviceReset, leave a context current that is not made yet.
     */
    result = DRIVER_CALL(driver, cuCtxGetApiVersion, context, &(unsigned){0});
    *is_live = result == CU_OK;
    if (result != CU_INVALID_CONTEXT)
        driver_check(notes, NOTE_NODE, "cuCtxGetApiVersion", result);
    return device;
}

static bool start_driver(const struct node *node, struct notes *notes)
{
    /* With no NVML to say otherwise, finding no GPU only means a node without one. */
    int result = driver_start(&node->driver, notes);
    if (result == CU_NO_DEVICE &&
        (node->set.node_is_known || node->config.settings.of[KEY_STRICT].word == STRICT_YES))
        driver_check(notes, NOTE_DRIVER, "cuInit", result);
    return result == CU_OK;
}

/* Returns the device whose context is current for MPI, or UNKNOWN. */
static int prepare_for_mpi(const struct decision *decision, struct notes *notes)
{
    const struct node *node = &decision->node;
    bool is_early = node->config.settings.of[KEY_CONTEXT].word == CONTEXT_EARLY &&
                    !decision->outcome.claim.is_crowded;
    if (is_early && !start_driver(node, notes))
        return UNKNOWN;
    bool is_live = false;
    int device = device_of_thread(&node->driver, &is_live, notes);
    if (is_live)
        return device;
    if (device == UNKNOWN)
        device = home_device(decision);
    return is_early && make_current(&node->driver, device, &(void *){NULL}, notes) ? device
                                                                                   : UNKNOWN;
}

void context_enter_mpi(void)
{
    const struct decision *decision = process_decide(TRIGGER_MPI);
    if (not_the_program++ || !decision || !decision->marker.stance.gpu_count)
        return;
    int saved_errno = errno;
    struct arena arena = {0};
    struct notes notes = {.arena = &arena};
    int device = prepare_for_mpi(decision, &notes);
    if (device != UNKNOWN && mpi_device == UNKNOWN) {
        mpi_device = device;
        context_exists = true;
    }
    process_deliver(&notes);
    announce(device, device == UNKNOWN ? CONTEXT_MISSED_MPI : CONTEXT_CAME_FIRST);
    errno = saved_errno;
}

void context_leave_mpi(void)
{
    not_the_program--;
}

/* The decision, if the method is select and the call is the program's. */
static const struct decision *selecting(void)
{
    const struct decision *decision = process_decision();
    return decision && decision->marker.stance.selects && !not_the_program ? decision : NULL;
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
    struct arena arena = {0};
    struct notes notes = {.arena = &arena};
    void *context = NULL;
    not_the_program++;
    if (make_current(&process_decision()->node.driver, device, &context, &notes)) {
        context_exists = true;
    } else {
        adoption_failed = true;
        context = NULL;
    }
    process_deliver(&notes);
    announce(device, CONTEXT_NOT_YET);
    not_the_program--;
    errno = saved_errno;
    return context;
}

void *context_offer(void *current)
{
    thread_had_context |= current != NULL;
    return thread_had_context ? current : context_adopt(false);
}

static bool is_ranks_own(const struct outcome *outcome, int device)
{
    for (int i = 0; i < outcome->group.count; i++)
        if (outcome->ordinals[i] == device)
            return true;
    return false;
}

static void warn_of_leaving(const struct decision *decision, int device)
{
    /* A rank with several GPUs is meant to move between them. */
    if ((is_ranks_own(&decision->outcome, device) &&
         is_ranks_own(&decision->outcome, mpi_device)) ||
        atomic_exchange(&warned_of_leaving, true))
        return;
    struct arena arena = {0};
    struct notes notes = {.arena = &arena};
    notes_add(&notes, NOTE_RANK,
              "the program moved to device %d after MPI started on device %d, which can break or "
              "slow GPU transfers; set method = mask to keep it on its GPU, or context = lazy if "
              "it is meant to move",
              device, (int)mpi_device);
    process_deliver(&notes);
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
        announce(device, CONTEXT_NOT_YET);
    }
    not_the_program--;
    errno = saved_errno;
}
