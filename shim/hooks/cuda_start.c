#include "cuda_start.h"

#include "fold.h"
#include "process.h"
#include "refusal.h"

#include <errno.h>
#include <stdlib.h>

atomic_bool cuda_start_was_seen, cuda_start_was_too_early;
static atomic_bool driver_has_read_list;

static bool names_what_it_has(struct arena *arena, const struct decision *decision,
                              const char *list)
{
    const struct gpu_set *before = &decision->node.set;
    struct diagnostics ignored = {0};
    struct gpu_set asked =
        gpu_set_build(arena, list, before->node_is_known ? &before->node : NULL, false, &ignored);
    struct gpu_group shown = decision->placement.shown;
    diagnostics_free(&ignored);
    for (int i = 0; asked.usable.count == shown.count && i < shown.count; i++)
        if (!text_same(gpu_identity(&asked.usable.items[i]), gpu_identity(shown.gpus[i])))
            return false;
    return asked.usable.count == shown.count;
}

static void warn_of_late_list(const struct decision *decision, const char *list)
{
    struct arena arena = {0};
    struct diagnostics diagnostics = {0};
    if (!names_what_it_has(&arena, decision, list) &&
        !atomic_exchange(&cuda_start_was_too_early, true))
        diagnostics_prescribe(
            &diagnostics, SCOPE_RANK, "list-too-late",
            arena_printf(&arena,
                         "the program changed " VISIBLE_VARIABLE
                         " to %s after gpuaffinity had started CUDA for MPI, so that has no effect",
                         list ? text_quote(&arena, list) : "nothing"),
            (struct cure){.settings = "context = lazy",
                          .advice = "set the variable before MPI starts",
                          .wrapper = decision_wrapper(decision)});
    arena_free(&arena);
    process_deliver(&diagnostics);
}

void cuda_start(void)
{
    const struct decision *decision = process_decide(TRIGGER_CUDA);
    process_close_pool();
    if (!decision || !process_call_is_programs())
        return;
    int saved_errno = errno;
    const char *list = getenv(VISIBLE_VARIABLE);
    bool is_placed = decision->role.kind == ROLE_RANK || decision->role.kind == ROLE_CHILD;
    if (is_placed && !text_same(list, decision->state.written)) {
        if (!driver_has_read_list && !driver_was_started_by_us())
            process_give_way();
        else if (!cuda_start_was_seen && driver_was_started_by_us())
            warn_of_late_list(decision, list);
    }
    refusal_watch();
    fold_on_collision = refusal_of_folding;
    cuda_start_was_seen = true;
    errno = saved_errno;
}

void cuda_start_finish(int result)
{
    /* MPI looks for a GPU in any rank, so its failure counts once the program wants one too. */
    static atomic_bool has_found_no_device;
    if (result == CU_OK)
        driver_has_read_list = true;
    else if (result == CU_NO_DEVICE)
        has_found_no_device = true;
    if (has_found_no_device)
        refusal_of_no_device();
}
