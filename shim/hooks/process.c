#include "process.h"

#include "core/apply.h"
#include "core/ensemble_list.h"
#include "core/own_daemon.h"
#include "fork_gate.h"
#include "rank/job_abort.h"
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

/* Of the CUDA_VISIBLE_DEVICES that the process started with, or that we gave it. Like the
 * environment, and unlike the state, it holds in a forked child. */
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

/* The lock holds a process id. A child that no fork handler has reset sees an id that is not its
 * own, and takes over: a mutex would stay locked for ever. */
void process_lock(void)
{
    enum { FIRST_NAP_NS = 50000, LONGEST_NAP_NS = 20000000 }; /* the holder may wait for a GPU */
    int self = getpid();
    for (long nap = FIRST_NAP_NS; atomic_exchange(&process.lock_holder, self) == self;
         nap += nap < LONGEST_NAP_NS ? nap / 8 : 0)
        nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
}

void process_unlock(void)
{
    struct decision *decision = process.decision;
    bool peer_speaks = decision && decision->peer_speaks;
    if (peer_speaks)
        decision->peer_speaks = false;
    process.lock_holder = 0;
    if (peer_speaks)
        decision_let_peer_speak();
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
                                                  .program_set_list = process_has_set_list(),
                                                  .is_forked = process.is_forked,
                                                  .is_without_cuda = process.is_without_cuda});

    process_lock();
    bool commits = !process.decision && decision->role.kind != ROLE_BYSTANDER;
    if (commits) {
        decision_commit(decision);
        if (decision_is_placed(decision))
            first_list_hash = text_hash(decision->state.written);
        process.decision = decision;
    }
    if (commits || process.stage == STAGE_NEW)
        process.stage = commits ? STAGE_DECIDED : STAGE_BYSTANDER;
    process_unlock();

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
    thread.stack.is_choosing = true;
    fork_gate_enter();
    work(data);
    dlerror();
    fork_gate_leave();
    thread.stack.is_choosing = false;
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
    if (!thread.stack.is_choosing && ensemble_is_around() && !getauxval(AT_SECURE))
        process_set_up(keep_list, NULL);
}

/* The other threads wait at the lock, since there may be no place for a context yet. */
static void close_pool(void *unused)
{
    (void)unused;
    process_lock();
    if (!process.has_closed_pool)
        decision_close_pool(process.decision);
    process.has_closed_pool = true;
    process_unlock();
}

void process_close_pool(void)
{
    const struct decision *decision = process.decision;
    if (decision && decision->role.kind == ROLE_RANK && decision->state.opens_pool &&
        !process.has_closed_pool && !thread.stack.is_choosing)
        process_set_up(close_pool, NULL);
}

const struct decision *process_decide(enum trigger trigger)
{
    if (process.decision || (process.stage == STAGE_BYSTANDER && trigger == TRIGGER_CUDA) ||
        thread.stack.is_choosing)
        return process.decision;
    process_keep_list();
    if (!getauxval(AT_SECURE)) /* a setuid program must not act on its caller's settings */
        process_set_up(decide, &trigger);
    return process.decision;
}

void process_give_way(void)
{
    process_lock();
    if (atomic_exchange(&process.stage, STAGE_GAVE_WAY) != STAGE_GAVE_WAY) {
        apply_give_way(process.decision);
        own_daemon_give_way(process.decision);
        decision_deliver(process.decision);
    }
    process.context_waits = false;
    process_unlock();
}

void process_deliver(struct diagnostics *diagnostics)
{
    if (diagnostics->count || diagnostics_failed(diagnostics)) {
        process_lock();
        diagnostics_merge(&process.decision->diagnostics, diagnostics);
        decision_deliver(process.decision);
        process_unlock();
    }
    diagnostics_free(diagnostics);
}

void process_deliver_unspoken(void)
{
    int saved_errno = errno;
    process_lock();
    if (process.decision && process.decision->waits_for_peers)
        decision_deliver_unspoken(process.decision);
    process_unlock();
    errno = saved_errno;
}
