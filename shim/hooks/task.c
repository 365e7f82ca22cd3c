#include "task.h"

#include "core/sampling.h"
#include "util/clock.h"
#include "util/node_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct {
    int pid; /* a forked child has another */
    bool is_runner;
    char sampler[80];
} task;

struct message {
    struct sampling_header header;
    char words[1024];
};

static bool tell(const struct message *message, size_t length)
{
    int connection = node_socket_call(task.sampler);
    bool is_sent = node_socket_send(connection, message, offsetof(struct message, words) + length,
                                    (struct number_set){0});
    close(connection);
    return is_sent;
}

void task_at_end(int status)
{
    if (!task.pid || task.pid != getpid())
        return;
    int saved_errno = errno;
    task.pid = 0;
    if (task.is_runner)
        sampling_end(task.sampler, SAMPLING_TASK_END, status & 0xff);
    else
        tell(&(struct message){.header = {SAMPLING_TASK_END, .exit_status = status & 0xff}}, 0);
    errno = saved_errno;
}

/* It is registered before the loader's own handler, and so runs after all destructors. */
static void at_exit(int status, void *unused)
{
    (void)unused;
    task_at_end(status);
}

/* glibc passes a constructor the arguments, but clang optimises those away. */
__attribute__((constructor)) static void task_at_start(void)
{
    const char *runner = secure_getenv(VERDICT_VARIABLE);
    if (!runner)
        return;
    int saved_errno = errno;
    struct message message = {.header = {SAMPLING_TASK_START, .start_ms = clock_ms()}};
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t length = read(file, message.words, sizeof message.words);
    close(file);
    snprintf(task.sampler, sizeof task.sampler, SOCKET_TASK_SAMPLER, runner);
    if (tell(&message, length > 0 ? length : 0)) {
        task.pid = getpid();
        task.is_runner = procfs_local_pid(procfs_named(runner)) == task.pid;
        on_exit(at_exit, NULL);
    }
    errno = saved_errno;
}
