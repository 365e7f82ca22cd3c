#include "workers.h"

#include "common/self.h"
#include "rank/job.h"
#include "util/clock.h"
#include "util/node_socket.h"
#include "util/number_set.h"
#include "worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAUSE_MS = 5, EXIT_MS = 3000, QUIET_MS = 2000 };

static struct number_set children; /* 0 for one that has been waited for */

static _Noreturn void fail(const struct invocation *invocation)
{
    command_fail(invocation, 1,
                 arena_printf(invocation->arena, "cannot start a worker: %s", strerror(errno)),
                 "raise ulimit -n and ulimit -u");
}

static char *const *worker_command(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    const struct sources *sources = &invocation->sources;
    const char *self = self_command(arena);
    struct string_list words = {0};
    string_list_add(arena, &words, self);
    string_list_add(arena, &words, "run");
    if (sources->config_flag)
        string_list_add(arena, &words, arena_printf(arena, "--config=%s", sources->config_flag));
    for (int i = 0; i < sources->flag_count; i++)
        string_list_add(arena, &words,
                        arena_printf(arena, "--%s=%s", setting_table[sources->flags[i].key].key,
                                     sources->flags[i].text));
    string_list_add(arena, &words, self);
    string_list_add(arena, &words, WORKER_SUBCOMMAND);
    string_list_add(arena, &words, NULL);
    return (char *const *)words.items;
}

/* With a size, the worker gets the variables by which Hydra tells a rank who it is. */
static void start_worker(const struct invocation *invocation, int connection, int local, int size)
{
    struct arena *arena = invocation->arena;
    char *const *argv = worker_command(invocation);
    int child = fork();
    if (child < 0)
        fail(invocation);
    if (child) {
        number_set_add(arena, &children, child);
        return;
    }
    static const char *const names[] = {"MPI_LOCALRANKID", "PMI_RANK", "MPI_LOCALNRANKS",
                                        "PMI_SIZE"};
    for (int i = 0; size && i < COUNT_OF(names); i++)
        setenv(names[i], arena_printf(arena, "%d", i < 2 ? local : size), 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(connection, STDIN_FILENO);
    fcntl(STDIN_FILENO, F_SETFL, 0);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    execv(argv[0], argv);
    _exit(1);
}

static void add_own_worker(const struct invocation *invocation, struct node_test *test,
                           struct greeting greeting, int size)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        fail(invocation);
    start_worker(invocation, ends[1], greeting.local, size);
    close(ends[1]);
    ARENA_PUSH(invocation->arena, test->ranks, test->count,
               (struct tested_rank){.greeting = greeting, .connection = ends[0]});
}

void workers_start_all(const struct invocation *invocation, struct node_test *test, int count)
{
    for (int local = 0; local < count; local++)
        add_own_worker(invocation, test, (struct greeting){local, local}, count);
}

static bool have_all_ended(void)
{
    bool all = true;
    for (int i = 0; i < children.count; i++) {
        if (children.items[i] && waitpid(children.items[i], NULL, WNOHANG) != 0)
            children.items[i] = 0;
        all &= !children.items[i];
    }
    return all;
}

void workers_stop(const struct node_test *test)
{
    for (int i = 0; i < test->count; i++)
        close(test->ranks[i].connection);
    for (long long deadline = clock_ms() + EXIT_MS;
         !have_all_ended() && clock_pause(PAUSE_MS, deadline);)
        continue;
    for (int i = 0; i < children.count; i++)
        if (children.items[i])
            kill(children.items[i], SIGKILL);
}

/* Where the launcher does not say how many ranks the node has, a pause ends the wait. */
static void gather(struct arena *arena, struct node_test *test, int listener, int expected)
{
    long long deadline = clock_ms() + 1000LL * test->timeout_s;
    while (test->count != expected &&
           clock_await(listener, expected == UNKNOWN ? clock_ms() + QUIET_MS : deadline)) {
        struct tested_rank rank = {.connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC)};
        if (node_socket_is_own(rank.connection) &&
            clock_await(rank.connection, clock_ms() + QUIET_MS) &&
            recv(rank.connection, &rank.greeting, sizeof rank.greeting, 0) == sizeof rank.greeting)
            ARENA_PUSH(arena, test->ranks, test->count, rank);
        else
            close(rank.connection);
        if (clock_ms() >= deadline)
            break;
    }
    test->missing = expected > test->count ? expected - test->count : 0;
}

/* The collector ends every step in time, and so this wait too. */
static void serve_collector(const struct invocation *invocation, int connection,
                            struct greeting greeting)
{
    enum { LOOK_MS = 50 };
    send(connection, &greeting, sizeof greeting, MSG_NOSIGNAL);
    start_worker(invocation, connection, 0, 0);
    while (poll(&(struct pollfd){.fd = connection, .events = POLLRDHUP}, 1, LOOK_MS) <= 0)
        if (have_all_ended())
            shutdown(connection, SHUT_WR);
}

bool workers_join(const struct invocation *invocation, struct node_test *test,
                  const struct rank *rank)
{
    struct arena *arena = invocation->arena;
    const char *name = arena_printf(arena, SOCKET_SELFTEST, job_launch_key(arena, rank));
    struct greeting greeting = {rank->local, rank->world};
    for (long long deadline = clock_ms() + 1000LL * test->timeout_s;
         clock_pause(PAUSE_MS, deadline);) {
        struct meeting meeting = node_socket_meet(name);
        if (meeting.listener >= 0) {
            add_own_worker(invocation, test, greeting, 0);
            gather(arena, test, meeting.listener, rank->local_size);
            return true;
        }
        if (meeting.connection >= 0) {
            serve_collector(invocation, meeting.connection, greeting);
            return false;
        }
    }
    fail(invocation);
}
