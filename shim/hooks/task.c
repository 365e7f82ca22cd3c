#include "task.h"

#include "core/sampling.h"
#include "util/clock.h"
#include "util/node_socket.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

__attribute__((constructor)) static void task_at_start(int count, char **words)
{
    const char *runner = secure_getenv(VERDICT_VARIABLE);
    if (!runner)
        return;
    int saved_errno = errno;
    struct message message = {.header = {SAMPLING_TASK_START, .start_ms = clock_ms()}};
    size_t length = 0;
    for (int i = 0; i < count && length < sizeof message.words; i++)
        length +=
            snprintf(message.words + length, sizeof message.words - length, "%s", words[i]) + 1;
    snprintf(task.sampler, sizeof task.sampler, SOCKET_TASK_SAMPLER, runner);
    if (tell(&message, length < sizeof message.words ? length : sizeof message.words)) {
        task.pid = getpid();
        task.is_runner = procfs_local_pid(procfs_named(runner)) == task.pid;
        on_exit(at_exit, NULL);
    }
    errno = saved_errno;
}
