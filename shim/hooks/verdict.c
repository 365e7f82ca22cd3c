#include "verdict.h"

#include "context.h"
#include "cuda_start.h"
#include "process.h"
#include "util/clock.h"
#include "util/helper.h"
#include "util/node_socket.h"

#include <errno.h>

#define OWN_ORDER "own-order"

enum { PATIENCE_MS = 500 };

/* A rank and its children show each other the verdict under this name. */
static const char *name_of(struct arena *arena, enum verdict verdict)
{
    return arena_printf(arena, SOCKET_VERDICT, procfs_name(arena, process_decision()->state.writer),
                        verdict);
}

/* A runtime goes on believing what it read about device 0, which must therefore hold for both. */
static bool is_like_device_0(int device, struct diagnostics *diagnostics)
{
    char names[2][NV_TEXT_SIZE] = {"", ""};
    OWN_CALL(cuDeviceGetName, names[0], NV_TEXT_SIZE - 1, 0);
    OWN_CALL(cuDeviceGetName, names[1], NV_TEXT_SIZE - 1, device);
    if (text_same(names[0], names[1]))
        return true;
    diagnostics_advise(
        diagnostics, SCOPE_SOME_RANKS, "unlike-gpus",
        "the program picks device 0, and stays there because this rank's GPU is of "
        "another model",
        (struct cure){.settings = process.late_device ? "context = lazy" : "method = mask"});
    return false;
}

static enum verdict reach_verdict(struct arena *arena, struct diagnostics *diagnostics)
{
    const struct rank *rank = &process_decision()->placement.rank;
    for (enum verdict verdict = VERDICT_REDIRECTED; verdict <= VERDICT_STANDS; verdict++)
        if (node_socket_is_held(name_of(arena, verdict)))
            return verdict;
    bool has_own_order =
        !process.late_device &&
        (process.has_shown_own_order ||
         (rank_has_peers(rank) && job_await_signal(rank, OWN_ORDER, clock_ms() + PATIENCE_MS)));
    return !has_own_order && is_like_device_0(context_own_device(), diagnostics)
               ? VERDICT_REDIRECTED
               : VERDICT_STANDS;
}

/* Threads that race here each wait, and the first to finish decides for all. */
static void settle(void)
{
    struct arena arena = {0};
    struct diagnostics diagnostics = {0};
    enum verdict verdict = reach_verdict(&arena, &diagnostics);
    if (atomic_compare_exchange_strong(&process.verdict, &(enum verdict){VERDICT_OPEN}, verdict))
        helper_show_sign(name_of(&arena, verdict));
    arena_free(&arena);
    process_deliver(&diagnostics);
}

static void show_own_order(void)
{
    const struct decision *decision = process_decision();
    if (!atomic_exchange(&process.has_shown_own_order, true) &&
        rank_has_peers(&decision->placement.rank))
        job_signal_lasting(&decision->placement.rank, OWN_ORDER, decision->command);
}

bool verdict_redirects(int device)
{
    int own = context_own_device(), saved_errno = errno;
    if (!process_view()->selects || !process_call_is_programs())
        return false;
    if (device > 0 && process.late_list)
        cuda_start_check_late_device(device);
    if (device > 0 && device != own && !placement_owns(&process_decision()->placement, device))
        show_own_order();
    bool may_redirect = !device && own &&
                        (process.late_device || !placement_owns(&process_decision()->placement, 0));
    if (may_redirect && process.verdict == VERDICT_OPEN)
        settle();
    errno = saved_errno;
    return may_redirect && process.verdict == VERDICT_REDIRECTED;
}
