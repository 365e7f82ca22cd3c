#include "crowding.h"

#include "cuda_start.h"
#include "placement/sharing.h"
#include "process.h"
#include "util/clock.h"

#include <errno.h>
#include <unistd.h>

#define PICKS_BY_NUMBER "picks-by-number"

static atomic_bool has_used_0, has_used_another, has_warned;

/* A mask would refuse a program that numbers its devices itself. One rank on device 0 does not
 * tell that from a program that always picks 0, so its peers get a moment to show theirs. */
static bool do_peers_pick_by_number(const struct rank *rank)
{
    enum { PATIENCE_MS = 300 };
    return rank->is_spawned || job_await_signal(rank, PICKS_BY_NUMBER, clock_ms() + PATIENCE_MS);
}

/* A wrapper may have narrowed the list to what `run` gave it, which we then widened again. */
static struct cure cure_for_device_0(const struct decision *decision)
{
    return (struct cure){.settings = "method = mask", .wrapper = decision_wrapper(decision)};
}

static bool has_peers(const struct decision *decision)
{
    const struct rank *rank = &decision->placement.rank;
    return decision->role.kind == ROLE_RANK && (rank->launcher || rank->has_unknown_launcher) &&
           rank->local_size != 1;
}

void crowding_note_use(int device)
{
    const struct decision *decision = process_decision();
    if (device == UNKNOWN || !process_view->selects || !decision)
        return;
    if (!device) {
        has_used_0 = true;
    } else if (!atomic_exchange(&has_used_another, true) && has_peers(decision) &&
               !placement_owns(&decision->placement, device)) {
        int saved_errno = errno;
        job_signal_lasting(&decision->placement.rank, PICKS_BY_NUMBER, decision->command);
        errno = saved_errno;
    }
}

void crowding_note_move(int device, int mpi_device)
{
    crowding_note_use(device);
    /* A rank with several GPUs is meant to move between them, and a job's only rank has no peer. */
    const struct decision *decision = process_decision();
    const struct rank *rank = &decision->placement.rank;
    if (mpi_device == UNKNOWN || device == mpi_device || rank->is_singleton ||
        rank->world_size == 1 || cuda_start_was_too_early ||
        (placement_owns(&decision->placement, device) &&
         placement_owns(&decision->placement, mpi_device)) ||
        atomic_exchange(&has_warned, true))
        return;

    struct diagnostics diagnostics = {0};
    struct arena arena = {0};
    diagnostics_prescribe(
        &diagnostics, SCOPE_RANK, "moved",
        arena_printf(&arena,
                     "the program moved to device %d after its context was made for MPI on device "
                     "%d, which can break or slow GPU transfers",
                     device, mpi_device),
        device || do_peers_pick_by_number(rank) ? (struct cure){.settings = "context = lazy"}
                                                : cure_for_device_0(decision));
    arena_free(&arena);
    process_deliver(&diagnostics);
}

__attribute__((destructor)) static void warn_if_only_device_0_was_used(void)
{
    const struct decision *decision = process_decision();
    if (!has_used_0 || has_used_another || has_warned || decision->pid != getpid() ||
        !has_peers(decision) || cuda_start_was_too_early ||
        placement_owns(&decision->placement, 0) ||
        decision->node.config.settings.of[KEY_CONTEXT].word == CONTEXT_LAZY ||
        do_peers_pick_by_number(&decision->placement.rank))
        return;
    struct diagnostics diagnostics = {0};
    diagnostics_advise(
        &diagnostics, SCOPE_SOME_RANKS, "only-device-0",
        "the program worked only on device 0, which was another rank's, and left its own GPU idle",
        cure_for_device_0(decision));
    process_deliver(&diagnostics);
}

bool crowding_explains(int result, struct diagnostics *diagnostics)
{
    const struct decision *decision = process_decision();
    if (!decision || decision->role.kind != ROLE_RANK || !process_view->gpu_count)
        return false;
    if (result == CU_MPS_MAX_CLIENTS && decision->mps == MPS_STARTED) {
        diagnostics_advise(
            diagnostics, SCOPE_SOME_RANKS, "mps-full",
            "the MPS daemon has no room for this process on its GPU (CUDA error 808)",
            (struct cure){.settings = "mps = keep", .advice = "run fewer processes per GPU"});
        return true;
    }

    struct arena arena = {0};
    bool is_shared = result == CU_DEVICE_UNAVAILABLE && has_peers(decision) &&
                     sharing_count(&arena, &decision->node, &decision->placement) != 1;
    arena_free(&arena);
    if (is_shared && !decision->placement.claim.is_taken) /* which has had its warning */
        diagnostics_advise(
            diagnostics, SCOPE_SOME_RANKS, "exclusive-taken",
            "the GPU is in exclusive mode, and another rank of the job has taken it (CUDA error "
            "46)",
            (struct cure){.settings = "mps = auto", .advice = "run one rank per GPU"});
    return is_shared;
}

void crowding_note_refusal(int result)
{
    int saved_errno = errno;
    struct diagnostics diagnostics = {0};
    if (process_call_is_programs() && crowding_explains(result, &diagnostics))
        process_deliver(&diagnostics);
    errno = saved_errno;
}
