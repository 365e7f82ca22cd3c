#include "refusal.h"

#include "process.h"
#include "rank/job_abort.h"

#include <stdlib.h>
#include <unistd.h>

static void explain_if_failing(int status, void *unused)
{
    (void)unused;
    const struct decision *decision = process_decision();
    if (!(status & 0xff) || !decision || decision->pid != getpid() || process.has_used_gpu ||
        process_has_given_way())
        return;
    struct arena arena = {0};
    struct diagnostics diagnostics = {0};
    diagnostics_advise(&diagnostics, SCOPE_SOME_RANKS, "refused",
                       arena_printf(&arena,
                                    "the program failed before it used a GPU, perhaps because it "
                                    "wants a device that the mask hides: it sees %d of %d",
                                    process_view()->gpu_count, process_view()->fold_below),
                       (struct cure){.settings = "method = select"});
    arena_free(&arena);
    process_deliver(&diagnostics);
    job_abort_await_reader();
}

void refusal_watch(void)
{
    if (process_decision()->role.kind == ROLE_RANK &&
        process_view()->fold_below > process_view()->gpu_count)
        on_exit(explain_if_failing, NULL);
}
