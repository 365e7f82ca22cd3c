#include "context.h"

#include "numbering.h"
#include "placement/sharing.h"
#include "process.h"
#include "proof.h"
#include "reporting.h"

#include <errno.h>
#include <unistd.h>

/* Whether a context failed with this result for the job's other ranks. If so it adds the warning.
 * `is_needed` is false where the program may only be looking for a free GPU. */
static bool is_crowded_out(int result, bool is_needed, struct diagnostics *diagnostics)
{
    const struct decision *decision = process_decision();
    if (!decision || decision->role.kind != ROLE_RANK || !process_view()->gpu_count)
        return false;
    if ((result == CU_MPS_MAX_CLIENTS || result == CU_MPS_MAX_CONNECTIONS) &&
        decision->placement.mps == MPS_STARTED) {
        diagnostics_advise(
            diagnostics, SCOPE_SOME_RANKS, "mps-full",
            "the MPS daemon has no room for this process on its GPU (CUDA error 808 or 809)",
            (struct cure){.settings = "mps = keep", .advice = "run fewer processes per GPU"});
        return true;
    }

    if (result != CU_DEVICE_UNAVAILABLE || !rank_has_peers(&decision->placement.rank))
        return false;
    struct arena arena = {0};
    bool is_shared = sharing_count(&arena, &decision->node, &decision->placement) != 1;
    arena_free(&arena);
    if (!is_shared && is_needed && decision->placement.mps == MPS_OFF)
        diagnostics_advise(diagnostics, SCOPE_SOME_RANKS, "exclusive-taken",
                           "a GPU is in exclusive mode, so one process can open it, and no other "
                           "for peer access (CUDA error 46)",
                           (struct cure){.settings = "mps = always"});
    if (is_shared && !decision->placement.claim.is_taken) /* which has had its warning */
        diagnostics_advise(
            diagnostics, SCOPE_SOME_RANKS, "exclusive-taken",
            "the GPU is in exclusive mode, and another rank of the job has taken it (CUDA error "
            "46)",
            (struct cure){.settings = "mps = auto", .advice = "run one rank per GPU"});
    return is_shared;
}

void context_note_refusal(int result, bool is_needed)
{
    int saved_errno = errno;
    struct diagnostics diagnostics = {0};
    if (process_call_is_programs())
        is_crowded_out(result, is_needed, &diagnostics);
    bool is_news = diagnostics.count;
    process_deliver(&diagnostics);
    if (is_news) /* the rank may be aborted before it exits */
        reporting_at_warning();
    errno = saved_errno;
}

void context_note_primary(int device, void *context)
{
    if (device >= 0 && device < MOST_DEVICES && !process.primaries[device])
        process.primaries[device] = context;
}

void *context_retain(int device, struct diagnostics *diagnostics)
{
    void *context = NULL;
    process_close_pool();
    int result = OWN_CALL(cuDevicePrimaryCtxRetain, &context, device);
    if (is_crowded_out(result, false, diagnostics) ||
        !driver_check(diagnostics, SCOPE_RANK, "cuDevicePrimaryCtxRetain", result))
        return NULL;
    process.context_exists = true;
    context_note_primary(device, context);
    return context;
}

static void *make_current(int device, struct diagnostics *diagnostics)
{
    void *context = context_retain(device, diagnostics);
    thread.has_had_context = true;
    return context && driver_check(diagnostics, SCOPE_RANK, "cuCtxSetCurrent",
                                   OWN_CALL(cuCtxSetCurrent, context))
               ? context
               : NULL;
}

int context_make_early(int device, struct diagnostics *diagnostics)
{
    bool is_our_choice = device == UNKNOWN;
    device = is_our_choice ? numbering_default_device() : device;
    device = device == UNKNOWN ? numbering_own_device() : device;
    if (!make_current(device, diagnostics))
        return UNKNOWN;
    thread.unasked_context = is_our_choice ? slot_of(device) : 0;
    process.unused_context = process.has_used_gpu ? 0 : slot_of(device);
    return device;
}

void *context_adopt(bool may_create)
{
    int device = numbering_default_device(), saved_errno = errno;
    if ((!may_create && !process.context_exists) || process.adoption_failed || device == UNKNOWN)
        return NULL;
    struct diagnostics diagnostics = {0};
    void *context = make_current(device, &diagnostics);
    thread.unasked_context = context && !process_call_is_programs() ? slot_of(device) : 0;
    process.adoption_failed = !context;
    process.unused_context = 0;
    process_deliver(&diagnostics);
    reporting_at_driver(device);
    errno = saved_errno;
    return context;
}

void context_put_down(void)
{
    OWN_CALL(cuCtxSetCurrent, NULL);
    thread.has_had_context = false;
    thread.unasked_context = 0;
    thread.last_set = NULL;
}

bool context_put_down_if_outdated(void)
{
    int device = slot_device(thread.unasked_context);
    void *current = NULL;
    bool is_outdated = device != UNKNOWN && device != numbering_default_device() &&
                       !process.numbering.has_worked && !process.is_used[device % MOST_DEVICES] &&
                       OWN_CALL(cuCtxGetCurrent, &current) == CU_OK &&
                       current == context_primary(device);
    if (is_outdated)
        context_put_down();
    return is_outdated;
}

/* Someone holds on to this device's context now. */
static void note_taken(int device)
{
    if (!atomic_compare_exchange_strong(&process.unused_context, &(int){slot_of(device)}, 0) ||
        !thread.stack.mpi_depth)
        return;
    /* A rank with several GPUs is meant to move between them, and a job's only rank has no peer. */
    const struct placement *placement = &process_decision()->placement;
    if (placement->group.count == 1 && !rank_is_alone(&placement->rank))
        process.mpi_device = slot_of(device);
}

void context_note_found(void)
{
    int device = UNKNOWN;
    thread.has_had_context = true;
    if (process.unused_context && OWN_CALL(cuCtxGetDevice, &device) == CU_OK)
        note_taken(device);
}

static void note_work(int device)
{
    process.has_used_gpu = true;
    process.is_used[device % MOST_DEVICES] = true;
}

void context_note_use(int device)
{
    note_taken(device);
    /* A new context may lie at the address of one that was destroyed. */
    process.last_set = process.last_pushed = NULL;
    if (process_call_is_programs())
        note_work(device);
}

void context_give_up_unused(int device)
{
    int unused = process.unused_context;
    if (!unused || unused == slot_of(device) ||
        !atomic_compare_exchange_strong(&process.unused_context, &unused, 0))
        return;
    int saved_errno = errno;
    process.context_exists = false;
    OWN_CALL(cuDevicePrimaryCtxRelease_v2, slot_device(unused));
    errno = saved_errno;
}

void context_note_current(int device, bool is_created)
{
    context_give_up_unused(is_created ? UNKNOWN : device);
    note_work(device);
    reporting_at_request(device);
}

/* Only now is it known that the program never came back to that GPU. */
__attribute__((destructor)) static void warn_if_mpi_was_left_behind(void)
{
    const struct decision *decision = process_decision();
    if (!decision || decision->pid != getpid() || decision->role.kind != ROLE_RANK ||
        !process_has_left_mpi())
        return;
    struct arena arena = {0};
    struct diagnostics diagnostics = {0};
    diagnostics_advise(
        &diagnostics, SCOPE_SOME_RANKS, "moved",
        arena_printf(&arena,
                     "MPI took a context on device %d, where the program never "
                     "worked, which can break or slow GPU transfers",
                     slot_device(process.mpi_device)),
        !proof_picks_are_crowded()
            ? (struct cure){.settings = "context = lazy"}
            : (struct cure){.settings = process.picks_unseen ? NULL : "method = mask",
                            .advice = CURE_PICK_BY_RANK});
    arena_free(&arena);
    process_deliver(&diagnostics);
}
