#include "refusal.h"

#include "process.h"
#include "rank/job_abort.h"

#include <stdlib.h>
#include <unistd.h>

static atomic_bool is_watched, is_settled;

static void explain_if_failing(int status, void *unused)
{
    (void)unused;
    if (status & 0xff)
        refusal_explain();
}

void refusal_watch(void)
{
    const struct decision *decision = process_decision();
    if (decision && decision->role.kind == ROLE_RANK && decision->state.hides_gpus &&
        decision->placement.method == METHOD_MASK && process_view->gpu_count &&
        !atomic_exchange(&is_watched, true))
        on_exit(explain_if_failing, NULL);
}

void refusal_rule_out(void)
{
    is_settled = true;
}

void refusal_explain(void)
{
    const struct decision *decision = process_decision();
    if (!is_watched || decision->pid != getpid() || atomic_exchange(&is_settled, true))
        return;
    struct arena arena = {0};
    struct diagnostics diagnostics = {0};
    const struct node *node = &decision->node;
    struct cure_place place = config_cure_place(&arena, &node->config, node->names.program);
    diagnostics_prescribe(
        &diagnostics, SCOPE_RANK, "refused",
        arena_printf(&arena,
                     "the program failed before it used a GPU, perhaps because it wants a device "
                     "that the mask hides: it sees %d of %d",
                     decision->placement.shown.count, node->set.usable.count),
        (struct cure){.settings = "method = select"});
    /* Not under `strict`: the status is the program's. */
    diagnostics_print(&diagnostics,
                      &(struct print_options){.speaker = report_speaker(&arena, node->names.host,
                                                                        &decision->placement.rank),
                                              .place = &place});
    job_abort_await_reader();
    diagnostics_free(&diagnostics);
    arena_free(&arena);
}
