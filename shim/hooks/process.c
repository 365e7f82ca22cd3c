#include "process.h"

#include "core/apply.h"
#include "core/ensemble_list.h"
#include "core/mps_choice.h"
#include "fork_gate.h"
#include "rank/job_abort.h"
#include "rank/pool.h"
#include "util/startup.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <time.h>
#include <unistd.h>

STARTUP_DATA static struct decision *_Atomic decided;
static atomic_bool is_bystander;
static _Thread_local bool choosing;
_Thread_local int process_own_calls;

static const struct device_view no_view;
const struct device_view *_Atomic process_view = &no_view;
static atomic_bool has_given_way;

/* Of the CUDA_VISIBLE_DEVICES that the process started with, or that we gave it. */
STARTUP_DATA static unsigned long long first_list_hash;
STARTUP_DATA static bool knows_first_list; /* another library's constructor may run before ours */

__attribute__((constructor)) static void remember_first_list(void)
{
    first_list_hash = text_hash(getenv(VISIBLE_VARIABLE));
    knows_first_list = true;
}

bool process_has_set_list(void)
{
    return knows_first_list && first_list_hash != text_hash(getenv(VISIBLE_VARIABLE));
}

/* The holder's process id. A child that was forked while another thread held the lock sees an id
 * that is not its own, and takes over: a mutex would stay locked for ever. */
static atomic_int lock_holder;

void process_lock(void)
{
    enum { FIRST_NAP_NS = 50000, LONGEST_NAP_NS = 20000000 }; /* the holder may wait for a GPU */
    int self = getpid();
    for (long nap = FIRST_NAP_NS; atomic_exchange(&lock_holder, self) == self;
         nap += nap < LONGEST_NAP_NS ? nap / 8 : 0)
        nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
}

void process_unlock(void)
{
    lock_holder = 0;
}

static const char *own_directory(struct arena *arena)
{
    char *directory = arena_alloc(arena, PATH_MAX, 1);
    Dl_info info;
    void *self = NULL;
    if (dladdr1((void *)own_directory, &info, &self, RTLD_DL_LINKMAP))
        dlinfo(self, RTLD_DI_ORIGIN, directory);
    return directory;
}

/* Threads that race here all prepare, and the first to finish commits. Waiting for one thread to
 * prepare would deadlock against a constructor that calls CUDA while it holds the loader's lock. */
static void decide(void *trigger)
{
    arena_on_exhaustion(job_abort);
    struct arena holder = {0};
    struct decision *decision = arena_alloc(&holder, 1, sizeof *decision);
    decision->arena = holder; /* it holds itself, so that leak checkers can reach everything */
    struct sources sources = {.library_directory = own_directory(&decision->arena)};
    decision_prepare(decision, &(struct occasion){.trigger = *(enum trigger *)trigger,
                                                  .sources = &sources,
                                                  .program_set_list = process_has_set_list()});

    process_lock();
    bool commits = !decided && decision->role.kind != ROLE_BYSTANDER;
    if (commits) {
        decision_commit(decision);
        if (decision_is_placed(decision))
            first_list_hash = text_hash(decision->state.written);
        process_view = &decision->state.view;
        decided = decision;
    }
    process_unlock();

    if (decision->role.kind == ROLE_BYSTANDER)
        is_bystander = true;
    if (!commits) {
        diagnostics_free(&decision->diagnostics);
        holder = decision->arena;
        arena_free(&holder);
    }
}

void process_set_up(void (*work)(void *data), void *data)
{
    int saved_errno = errno, cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    choosing = true;
    fork_gate_enter();
    work(data);
    dlerror();
    fork_gate_leave();
    choosing = false;
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

static void keep_list(void *unused)
{
    static struct arena published; /* never freed */
    struct arena scratch = {0};
    struct env_changes found = {.arena = &scratch}, changes = {.arena = &published};
    (void)unused;
    ensemble_keep_list(&found);
    process_lock();
    bool is_programs = process_has_set_list();
    for (int i = 0; i < found.count; i++)
        env_changes_put(&changes, arena_strdup(&published, found.entries[i]));
    env_changes_publish(&changes);
    if (!is_programs)
        remember_first_list();
    process_unlock();
    arena_free(&scratch);
}

void process_keep_list(void)
{
    if (!choosing && ensemble_is_around() && !getauxval(AT_SECURE))
        process_set_up(keep_list, NULL);
}

/* A forked worker of a pool chooses for itself. Returns the decision that still holds, if any. */
static const struct decision *forget_parents_decision(void)
{
    int saved_errno = errno;
    process_lock();
    if (decided && decided->pid != getpid() && pool_is_open(&decided->state)) {
        process_view = &no_view;
        decided = NULL;
    }
    process_unlock();
    errno = saved_errno;
    return decided;
}

void process_close_pool(void)
{
    static atomic_int closed_by;
    const struct decision *decision = decided;
    int saved_errno = errno;
    if (decision && decision->role.kind == ROLE_RANK && decision->state.opens_pool &&
        decision->pid == getpid() && atomic_exchange(&closed_by, decision->pid) != decision->pid)
        pool_close(&decision->state);
    errno = saved_errno;
}

const struct decision *process_decide(enum trigger trigger)
{
    const struct decision *decision = decided;
    if (decision && decision->role.kind == ROLE_RANK && decision->state.opens_pool &&
        decision->pid != getpid() && !choosing)
        decision = forget_parents_decision();
    if (decision || (is_bystander && trigger == TRIGGER_CUDA) || choosing)
        return decision;
    process_keep_list();
    if (!getauxval(AT_SECURE)) /* a setuid program must not act on its caller's settings */
        process_set_up(decide, &trigger);
    return decided;
}

bool process_call_is_ours(void)
{
    return process_own_calls || choosing;
}

bool process_call_is_programs(void)
{
    return !process_call_is_ours() && !thread.mpi_depth;
}

void process_give_way(void)
{
    process_lock();
    if (!atomic_exchange(&has_given_way, true)) {
        apply_give_way(decided);
        mps_give_way(decided);
        decision_deliver(decided);
    }
    process_view = &no_view;
    process.context_waits = false;
    process_unlock();
}

bool process_has_given_way(void)
{
    return has_given_way;
}

STARTUP_CODE const struct decision *process_decision(void)
{
    return decided;
}

bool process_is_choosing(void)
{
    return choosing;
}

void process_deliver(struct diagnostics *diagnostics)
{
    if (diagnostics->count || diagnostics_failed(diagnostics)) {
        process_lock();
        diagnostics_merge(&decided->diagnostics, diagnostics);
        decision_deliver(decided);
        process_unlock();
    }
    diagnostics_free(diagnostics);
}

void process_deliver_unspoken(void)
{
    int saved_errno = errno;
    process_lock();
    if (decided && decided->waits_for_peers)
        decision_deliver_unspoken(decided);
    process_unlock();
    errno = saved_errno;
}
