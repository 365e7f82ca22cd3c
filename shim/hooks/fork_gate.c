#include "fork_gate.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

/* Either side may hold the loader's lock, which the other needs, so neither waits for ever. */
enum { NAP_NS = 100000, MOST_NAPS = 10000 };

static atomic_int threads_inside, forks_under_way;
static _Thread_local int depth;

static void nap(void)
{
    int saved_errno = errno;
    nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    errno = saved_errno;
}

void fork_gate_enter(void)
{
    if (depth++)
        return;
    threads_inside++;
    for (int naps = 0; forks_under_way && naps < MOST_NAPS; naps++) {
        threads_inside--;
        nap();
        threads_inside++;
    }
}

void fork_gate_leave(void)
{
    if (!--depth)
        threads_inside--;
}

static void before_fork(void)
{
    forks_under_way++;
    for (int naps = 0; !depth && threads_inside && naps < MOST_NAPS; naps++)
        nap();
}

static void in_parent(void)
{
    forks_under_way--;
}

static void in_child(void)
{
    forks_under_way = 0;
    threads_inside = depth > 0;
}

/* At the first trigger would be too late: a fork that has begun ignores new handlers. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
