#include "cuda_start.h"

#include "context.h"
#include "numbering.h"
#include "process.h"
#include "refusal.h"

#include <errno.h>
#include <stdlib.h>

enum { NOT_IN_LIST = -2 };

/* The started driver's number for the GPU at this position of the list; UNKNOWN if it is hidden. */
static int device_in_list(const char *list, int position)
{
    const struct decision *decision = process_decision();
    const struct gpu_set *before = &decision->node.set;
    struct arena arena = {0};
    struct diagnostics ignored = {0};
    struct gpu_list asked =
        gpu_set_build(&arena, list, before->node_is_known ? &before->node : NULL, false, &ignored)
            .granted;
    int device = !list ? UNKNOWN
                 : position < asked.count
                     ? placement_device_of(&decision->placement, &asked.items[position])
                     : NOT_IN_LIST;
    diagnostics_free(&ignored);
    arena_free(&arena);
    return device;
}

/* Where MPI starts the driver, the list comes too late without us as well. */
static void warn_of_late_list(const char *list)
{
    if (process.mpi_has_started_driver)
        return;
    struct arena arena = {0};
    struct diagnostics diagnostics = {0};
    diagnostics_advise(
        &diagnostics, SCOPE_SOME_RANKS, "list-too-late",
        arena_printf(&arena,
                     "the program changed " VISIBLE_VARIABLE
                     " to %s after gpuaffinity had started CUDA for MPI, and does not get the GPUs "
                     "that this names",
                     list ? text_quote(&arena, list) : "nothing"),
        (struct cure){.settings = "context = lazy",
                      .advice = "set the variable before MPI starts"});
    arena_free(&arena);
    process_deliver(&diagnostics);
}

void cuda_start_check_late_device(int device)
{
    const char *list = process.late_list;
    if (list && device_in_list(list, device) != device && device != numbering_own_device() &&
        atomic_exchange(&process.late_list, NULL))
        warn_of_late_list(list);
}

static bool follow_late_list(const char *list)
{
    int first = device_in_list(list, 0);
    if (first == NOT_IN_LIST)
        return process.mpi_has_started_driver;
    if (!process_view()->selects || first == UNKNOWN) {
        if (first || (!process_view()->selects && device_in_list(list, 1) == UNKNOWN))
            warn_of_late_list(list);
        return true;
    }
    process.late_list = strdup(list); /* never freed: other threads may be reading it */
    numbering_follow_late_list(first);

    /* The thread's next call that needs a context then gets that GPU's. */
    int current = UNKNOWN;
    if (OWN_CALL(cuCtxGetDevice, &current) == CU_OK && current != first) {
        context_put_down();
        context_give_up_unused(first);
    }
    return true;
}

void cuda_start_explain_failure(int result)
{
    if (result != CU_NOT_INITIALIZED || !process_decision() ||
        !atomic_exchange(&process.is_locked_out, false))
        return;
    int saved_errno = errno;
    struct diagnostics diagnostics = {0};
    diagnostics_advise(&diagnostics, SCOPE_SOME_RANKS, "forked",
                       "a forked child cannot use CUDA, because gpuaffinity had started it in the "
                       "rank for MPI (CUDA error 3)",
                       (struct cure){.settings = "context = lazy"});
    process_deliver(&diagnostics);
    errno = saved_errno;
}

bool cuda_start(void)
{
    const struct decision *decision = process_decide(TRIGGER_CUDA);
    if (!decision || process_call_is_ours() || thread.stack.mpi_depth)
        return true;
    int saved_errno = errno;
    bool has_gpu = true;
    if (decision_is_placed(decision) && process_has_set_list()) {
        if (!process.driver_has_read_list && !driver_was_started_by_us())
            process_give_way();
        else if (!process.has_started_cuda && driver_was_started_by_us())
            has_gpu = follow_late_list(getenv(VISIBLE_VARIABLE));
    }
    if (has_gpu && !atomic_exchange(&process.has_started_cuda, true))
        refusal_watch();
    errno = saved_errno;
    return has_gpu;
}
