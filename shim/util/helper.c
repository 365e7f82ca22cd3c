#include "helper.h"

#include "file.h"
#include "node_socket.h"
#include "paths.h"
#include "string_list.h"
#include "text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STACK_SIZE = 128 * 1024 };

/* clone under the name that sanitizers do not intercept; they would take it for a fork. */
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...); /* NOLINT */

/* Both children share our memory and suspend their parent, as after vfork. So they make
 * bare system calls: a preloaded library that wraps close or open would note in the parent's tables
 * what only a child has done. */
struct launch {
    char *const *argv, *const *environment;
    const struct number_set *kept;
    char *second_stack;
};

const char *helper_find(struct arena *arena, const char *library_directory)
{
    const char *directories[] = {".", BINDIR_FROM_LIBDIR};
    for (int i = 0; library_directory && i < COUNT_OF(directories); i++) {
        const char *path =
            arena_printf(arena, "%s/%s/gpuaffinity", library_directory, directories[i]);
        if (file_is_program(path))
            return path;
    }
    return NULL;
}

static void close_listed(const char *entries, long size, int directory,
                         const struct number_set *kept)
{
    for (const char *at = entries; at < entries + size;) {
        const struct dirent64 *entry = (const struct dirent64 *)at;
        int descriptor = 0;
        if (text_to_number(entry->d_name, &descriptor) && descriptor > STDERR_FILENO &&
            descriptor != directory && !number_set_contains(kept, descriptor))
            syscall(SYS_close, descriptor);
        at += entry->d_reclen;
    }
}

void helper_close_others(const struct number_set *kept)
{
    for (int standard = 0; standard <= STDERR_FILENO; standard++) {
        if (!number_set_contains(kept, standard)) {
            syscall(SYS_close, standard);
            syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR); /* gets the lowest free number */
        }
    }
    _Alignas(struct dirent64) char entries[2048];
    int directory = (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_DIRECTORY);
    for (long size; (size = syscall(SYS_getdents64, directory, entries, sizeof entries)) > 0;)
        close_listed(entries, size, directory, kept);
    syscall(SYS_close, directory);
}

int helper_allow_descriptors(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_max < INT_MAX ? (int)limit.rlim_max : INT_MAX;
}

int helper_move_descriptor(int descriptor)
{
    /* Past 63 the kernel enlarges its table, which stops a process with threads for 10 ms. */
    enum { LOWEST = 40 };
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, LOWEST);
    if (moved < 0) /* ulimit -n is lower than that */
        moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (moved < 0)
        return descriptor;
    close(descriptor);
    return moved;
}

static int become_helper(void *data)
{
    const struct launch *launch = data;
    char all_cpus[1024];
    memset(all_cpus, 0xff, sizeof all_cpus);
    syscall(SYS_sched_setaffinity, 0, sizeof all_cpus, all_cpus);
    syscall(SYS_set_mempolicy, 0, NULL, 0);
    syscall(SYS_setsid);
    helper_close_others(launch->kept);
    for (int i = 0; i < launch->kept->count; i++)
        syscall(SYS_fcntl, launch->kept->items[i], F_SETFD, 0);
    syscall(SYS_execve, launch->argv[0], launch->argv, launch->environment);
    return 1;
}

/* Ends as soon as the helper runs, which leaves that an orphan. */
static int start_orphan(void *data)
{
    const struct launch *launch = data;
    int status = 0;
    int helper =
        __clone(become_helper, launch->second_stack, CLONE_VM | CLONE_VFORK | SIGCHLD, data);
    return helper < 0 ||
           (syscall(SYS_wait4, helper, &status, WNOHANG, NULL) == helper && status != 0);
}

bool helper_start(struct arena *arena, const char *command, const char *const *arguments,
                  char *const *environment, const struct number_set *kept)
{
    struct string_list argv = {0}, variables = {0};
    string_list_add(arena, &argv, command);
    string_list_add(arena, &argv, HELPER_SUBCOMMAND);
    do
        string_list_add(arena, &argv, *arguments);
    while (*arguments++);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            string_list_add(arena, &variables, *environment);
    string_list_add(arena, &variables, NULL);

    struct arena scratch = {0};
    char *stacks = arena_alloc(&scratch, 2, STACK_SIZE);
    struct launch launch = {(char *const *)argv.items, (char *const *)variables.items, kept,
                            stacks + STACK_SIZE};
    /* The program's signal handlers must not run in the children. The helper unblocks signals. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    /* A child with no exit signal is invisible to the program's own wait. */
    int status = 1, child = __clone(start_orphan, launch.second_stack + STACK_SIZE,
                                    CLONE_VM | CLONE_VFORK, &launch);
    if (child > 0)
        waitpid(child, &status, __WALL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    arena_free(&scratch);
    return status == 0;
}

int helper_call(struct arena *arena, const char *command, const char *name, const char *task,
                const char *const *arguments, char *const *environment)
{
    struct meeting meeting = node_socket_meet(name);
    if (meeting.listener < 0)
        return meeting.connection;
    int listener = helper_move_descriptor(meeting.listener), connection = node_socket_call(name);
    struct string_list words = {0};
    string_list_add(arena, &words, task);
    string_list_add(arena, &words, arena_printf(arena, "%d", listener));
    do
        string_list_add(arena, &words, *arguments);
    while (*arguments++);
    if (connection >= 0 && !helper_start(arena, command, words.items, environment,
                                         &(struct number_set){&listener, 1})) {
        close(connection);
        connection = -1;
        errno = ENOEXEC;
    }
    close(listener);
    return connection;
}

bool helper_hold(struct arena *arena, const char *command, const struct holding *holding)
{
    const char *arguments[] = {"hold",
                               arena_printf(arena, "%d", holding->process.pid),
                               arena_printf(arena, "%d", holding->process.start),
                               arena_printf(arena, "%d", holding->last),
                               arena_printf(arena, "%d", holding->parent.pid),
                               arena_printf(arena, "%d", holding->parent.start),
                               arena_printf(arena, "%d", holding->linger_seconds),
                               holding->line ? holding->line : "",
                               holding->path ? holding->path : "",
                               holding->site_line ? holding->site_line : "",
                               holding->site_path ? holding->site_path : "",
                               NULL};
    return command && helper_start(arena, command, arguments,
                                   holding->line || holding->site_line ? environ : NULL,
                                   &holding->descriptors);
}

int helper_show_marker(const char *name)
{
    int marker = node_socket_bind(name, SOCK_DGRAM);
    return marker < 0 ? marker : helper_move_descriptor(marker);
}
