#include "refusal.h"

#include "process.h"
#include "rank/job_abort.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/helper.h"
#include "util/node_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    AFTER_COUNTING_MS = 1000,
    UNWINDING_MS = 5000, /* for an interpreter to get from an exception to MPI_Finalize */
    GRACE_MS = 200,      /* for the other failing ranks to see that one has spoken */
};

/* Made ahead, since a failing process may have a broken heap, or be inside a signal handler. */
static struct explanation {
    struct arena arena;
    const char *sign, *unused, *counted, *waiting;
    int pid;
} * _Atomic explanation;

static atomic_bool is_watched, has_used_gpu, is_settled;
static atomic_llong runtime_counted_at, counted_at;

static void explain_if_failing(int status, void *unused)
{
    (void)unused;
    refusal_at_exit(status);
}

/* A mask of ours hides GPUs from the program, perhaps because we took it for its wrapper's. */
static bool is_masked(const struct decision *decision)
{
    return decision->role.kind == ROLE_RANK && process_view->gpu_count &&
           (decision->role.owner == OWNER_SCRIPT ||
            (decision->state.hides_gpus && decision->placement.method == METHOD_MASK));
}

static struct cure cure_of(const struct decision *decision)
{
    const char *wrapper = decision->role.owner == OWNER_SCRIPT ? decision_wrapper(decision) : NULL;
    bool selects = decision->node.config.settings.of[KEY_METHOD].word == METHOD_SELECT;
    return (struct cure){.settings = wrapper && selects ? NULL : "method = select",
                         .wrapper = wrapper};
}

static const char *line_for(struct arena *arena, const struct decision *decision, const char *what)
{
    const struct node *node = &decision->node;
    struct cure_place place = config_cure_place(arena, &node->config, node->names.program);
    struct diagnostics diagnostics = {0};
    diagnostics_advise(&diagnostics, SCOPE_SOME_RANKS, "refused",
                       arena_printf(arena,
                                    "the program %s, perhaps because it wants a device that the "
                                    "mask hides: it sees %d of %d",
                                    what, decision->placement.shown.count,
                                    process_view->fold_below),
                       cure_of(decision));
    const char *line = diagnostic_line(
        arena, diagnostics.items,
        &(struct print_options){
            .speaker = report_speaker(arena, node->names.host, &decision->placement.rank),
            .place = &place});
    diagnostics_free(&diagnostics);
    return line;
}

void refusal_watch(void)
{
    const struct decision *decision = process_decision();
    if (!decision || !is_masked(decision) || atomic_exchange(&is_watched, true))
        return;
    struct arena arena = {0};
    struct explanation *made = arena_alloc(&arena, 1, sizeof *made);
    made->sign = job_sign_name(&arena, &decision->placement.rank, "refused");
    made->unused = line_for(&arena, decision, "failed before it used a GPU");
    made->counted = line_for(&arena, decision, "failed just after it counted the GPUs");
    made->waiting =
        line_for(&arena, decision, "counted the GPUs, used none, and now waits in MPI_Finalize");
    made->pid = decision->pid;
    made->arena = arena;
    explanation = made;
    on_exit(explain_if_failing, NULL);
}

void refusal_note_use(void)
{
    has_used_gpu = true;
}

void refusal_note_count(bool by_shared_runtime)
{
    if (explanation && process_call_is_programs())
        *(by_shared_runtime ? &runtime_counted_at : &counted_at) = clock_ms();
}

static bool is_recent(long long time, int ms)
{
    return time && clock_ms() - time <= ms;
}

void refusal_explain(void)
{
    const struct explanation *made = explanation;
    if (!made || made->pid != getpid() || process_has_given_way())
        return;
    const char *line = !has_used_gpu                                      ? made->unused
                       : is_recent(runtime_counted_at, AFTER_COUNTING_MS) ? made->counted
                                                                          : NULL;
    if (!line || atomic_exchange(&is_settled, true))
        return;
    int saved_errno = errno;
    if (node_socket_bind(made->sign, SOCK_DGRAM) >= 0 || errno != EADDRINUSE) {
        file_write(STDERR_FILENO, line);
        job_abort_await_reader();
    }
    poll(NULL, 0, GRACE_MS);
    errno = saved_errno;
}

void refusal_at_exit(int status)
{
    if (status & 0xff && status != STATUS_MISTAKE)
        refusal_explain();
}

int refusal_before_finalize(void)
{
    const struct explanation *made = explanation;
    int ends[2], saved_errno = errno;
    if (!made || made->pid != getpid() || has_used_gpu || process_has_given_way() ||
        !process_decision()->command ||
        !(is_recent(counted_at, UNWINDING_MS) || is_recent(runtime_counted_at, UNWINDING_MS)) ||
        pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    struct arena arena = {0};
    int theirs = helper_move_descriptor(ends[0]);
    helper_start(&arena, process_decision()->command,
                 (const char *[]){"remind", arena_printf(&arena, "%d", theirs), made->sign,
                                  made->waiting, NULL},
                 NULL, &(struct number_set){(int[]){STDERR_FILENO, theirs}, 2});
    close(theirs);
    arena_free(&arena);
    errno = saved_errno;
    return ends[1];
}

void refusal_of_folding(void)
{
    static atomic_bool has_warned;
    if (!explanation || !process_call_is_programs() || atomic_exchange(&has_warned, true))
        return;
    int saved_errno = errno;
    struct diagnostics diagnostics = {0};
    diagnostics_advise(&diagnostics, SCOPE_SOME_RANKS, "folded-together",
                       "the program named two devices in one call, and under the mask both mean "
                       "the same GPU, so it may drop its transfers between GPUs",
                       cure_of(process_decision()));
    process_deliver(&diagnostics);
    errno = saved_errno;
}

void refusal_of_no_device(void)
{
    const struct decision *decision = process_decision();
    const char *wrapper =
        decision && process_call_is_programs() ? decision_wrapper(decision) : NULL;
    if (!wrapper || decision->role.kind != ROLE_RANK || decision->node.set.usable.count ||
        text_same(decision->role.visible, "-1"))
        return;
    int saved_errno = errno;
    struct diagnostics diagnostics = {0};
    diagnostics_advise(
        &diagnostics, SCOPE_SOME_RANKS, "wrapper-list",
        "a script before the program left no GPU in " VISIBLE_VARIABLE
        ", perhaps because it picks from the job's list, which 'gpuaffinity run' had narrowed",
        (struct cure){.wrapper = wrapper});
    process_deliver(&diagnostics);
    errno = saved_errno;
}
