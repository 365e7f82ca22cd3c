#include "trial_process.h"

#include "util/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LEFTOVERS_MS = 10000 };

static struct {
    sigset_t stopping, original_mask;
    int stop_signal;
    off_t input_start; /* negative unless the input can be read again */
} trials;

void trial_process_set_up(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    sigemptyset(&trials.stopping);
    for (int i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&trials.stopping, numbers[i]);
    }
    sigset_t awaited = trials.stopping;
    sigaddset(&awaited, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, &trials.original_mask);
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* so that the helpers of a trial can be waited for */
    trials.input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
}

bool trial_process_has_piped_input(void)
{
    int unread = 0;
    return trials.input_start < 0 && !isatty(STDIN_FILENO) &&
           ioctl(STDIN_FILENO, FIONREAD, &unread) == 0 && unread;
}

/* Waits for some child to end, or for a signal. The terminal sends Ctrl-C to the trial too, and a
 * launcher that gets two may leave its ranks behind. */
static void await_signal(pid_t trial, int ms)
{
    sigset_t awaited = trials.stopping;
    siginfo_t info;
    sigaddset(&awaited, SIGCHLD);
    int number = sigtimedwait(&awaited, &info, &(struct timespec){ms / 1000, ms % 1000 * 1000000L});
    if (number <= 0 || number == SIGCHLD)
        return;
    trials.stop_signal = number;
    if (trial && (number != SIGINT || info.si_code != SI_KERNEL))
        kill(trial, number);
}

static int await_end(pid_t trial)
{
    int status = 0;
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) != trial && ended >= 0;)
        if (!ended)
            await_signal(trial, LEFTOVERS_MS);
    return status;
}

static void await_leftovers(void)
{
    long long deadline = clock_ms() + LEFTOVERS_MS, left = 0;
    for (pid_t ended;
         (ended = waitpid(-1, NULL, WNOHANG)) >= 0 && (left = deadline - clock_ms()) > 0;)
        if (!ended)
            await_signal(0, (int)left);
}

static int spawn(pid_t *child, const char *path, const char *const *argv, int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (lseek(STDIN_FILENO, trials.input_start, SEEK_SET) < 0 && !isatty(STDIN_FILENO))
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &trials.original_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = posix_spawn(child, path, &actions, &attributes, (char *const *)argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

struct process_end trial_process_run(struct arena *arena, const char *path,
                                     struct string_list words, const char *output)
{
    int file = open(output, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0)
        return (struct process_end){.error = errno};
    pid_t child = 0;
    double start = seconds_now();
    string_list_add(arena, &words, NULL);
    struct process_end end = {.error = spawn(&child, path, words.items, file)};
    close(file);
    end.status = end.error ? 0 : await_end(child);
    end.seconds = seconds_now() - start;
    await_leftovers();
    return end;
}

int trial_process_stop_signal(void)
{
    int number = sigtimedwait(&trials.stopping, NULL, &(struct timespec){0});
    trials.stop_signal = number > 0 ? number : trials.stop_signal;
    return trials.stop_signal;
}

void trial_process_pass_on_signal(void)
{
    if (trial_process_stop_signal())
        raise(trials.stop_signal);
    sigprocmask(SIG_UNBLOCK, &trials.stopping, NULL);
}
