#include "process.h"

#include "fork_gate.h"
#include "rank/job_abort.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <time.h>
#include <unistd.h>

static struct decision *_Atomic decided;
static atomic_bool is_bystander;
static _Thread_local bool choosing;

/* The holder's process id. A child that was forked while another thread held the lock sees an id
 * that is not its own, and takes over: a mutex would stay locked for ever. */
static atomic_int lock_holder;

void process_lock(void)
{
    int self = getpid();
    while (atomic_exchange(&lock_holder, self) == self)
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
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
static void decide(enum trigger trigger)
{
    arena_on_exhaustion(job_abort);
    struct arena holder = {0};
    struct decision *decision = arena_alloc(&holder, 1, sizeof *decision);
    decision->arena = holder; /* it holds itself, so that leak checkers can reach everything */
    struct sources sources = {.library_directory = own_directory(&decision->arena)};
    decision_prepare(decision, trigger, &sources, NULL);

    process_lock();
    bool commits = !decided && decision->role.kind != ROLE_BYSTANDER;
    if (commits) {
        decision_commit(decision);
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

const struct decision *process_decide(enum trigger trigger)
{
    const struct decision *decision = decided;
    if (decision || (is_bystander && trigger == TRIGGER_CUDA) || choosing)
        return decision;

    int saved_errno = errno, cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    choosing = true;
    fork_gate_enter();
    if (!getauxval(AT_SECURE)) /* a setuid program must not act on its caller's settings */
        decide(trigger);
    dlerror();
    fork_gate_leave();
    choosing = false;
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return decided;
}

const struct decision *process_decision(void)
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
