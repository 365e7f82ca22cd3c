#include "mps_control.h"

#include "gpu/driver.h"
#include "mps/request.h"
#include "mps_directory.h"
#include "util/clock.h"
#include "util/environment.h"
#include "util/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOG_VARIABLE "CUDA_MPS_LOG_DIRECTORY"

enum {
    QUIT_MS = 1000,
    LEAVE_MS = 4000,
    PAUSE_MS = 2,
    LARGEST_LOG = 1024 * 1024,
    STATUS_NOT_RUN = 127
};

const char *mps_control_pipe_directory(struct arena *arena, const struct mps_daemon *daemon)
{
    return arena_printf(arena, "%s/pipe", daemon->directory);
}

/* A log directory that the user named outlives the job. */
static const char *log_path(struct arena *arena, const struct mps_daemon *daemon)
{
    const char *kept = environment_get(LOG_VARIABLE);
    return kept && !text_same(kept, daemon->directory) && access(kept, W_OK) == 0
               ? arena_printf(arena, "%s/%s.log", kept, text_file_name(daemon->directory))
               : arena_printf(arena, "%s/log", daemon->directory);
}

/* Of a child, or -1 if it was killed for taking too long. */
static int status_within(pid_t child, int patience_ms)
{
    int status = 0;
    for (long long deadline = clock_ms() + patience_ms;
         child > 0 && waitpid(child, &status, WNOHANG) == 0;) {
        if (!clock_pause(1, deadline)) {
            kill(-child, SIGKILL);
            kill(child, SIGKILL);
            return -1;
        }
    }
    return child > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static _Noreturn void become_daemon(struct arena *arena, const struct mps_daemon *daemon,
                                    int witness)
{
    struct process_id self = procfs_identify(getpid());
    int log = open(log_path(arena, daemon), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    setpgid(0, 0);
    (void)!write(witness, &self, sizeof self);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    setenv(LOG_VARIABLE, daemon->directory, 0);
    execl(daemon->control, daemon->control, "-f", NULL);
    perror(daemon->control);
    _exit(STATUS_NOT_RUN);
}

/* A daemon listens long before it knows whether it can serve, and a rank that it refuses fails. */
static bool serves_a_client(struct arena *arena)
{
    pid_t client = fork();
    if (client == 0) {
        struct driver driver;
        struct diagnostics ignored = {0};
        driver_open(arena, &driver, &ignored);
        _exit(driver_start(&driver, &ignored) != CU_OK);
    }
    return status_within(client, MPS_SERVE_MS) == 0;
}

static bool fail_with_log(struct arena *arena, const struct mps_daemon *daemon, const char *what,
                          struct diagnostics *diagnostics)
{
    struct text log = text_new(arena);
    file_read(log_path(arena, daemon), LARGEST_LOG, &log);
    struct string_list lines = string_list_split(arena, log.data, "\n");
    const char *last = lines.count ? lines.items[lines.count - 1] : NULL;
    if (last && *last == '[' && strstr(last, "] ")) /* the time and process id */
        last = strstr(last, "] ") + strlen("] ");
    return diagnostics_fail(diagnostics, "mps-failed",
                            arena_printf(arena, MPS_CONTROL_PROGRAM " %s%s%s", what,
                                         last ? ", and last said " : "",
                                         last ? text_quote(arena, last) : ""),
                            "set " LOG_VARIABLE " to keep its log");
}

bool mps_control_start(struct arena *arena, struct mps_daemon *daemon, int witness,
                       struct diagnostics *diagnostics)
{
    const char *pipes = mps_control_pipe_directory(arena, daemon);
    setenv(MPS_PIPE_VARIABLE, pipes, 1);
    pid_t child = fork();
    if (child == 0)
        become_daemon(arena, daemon, witness);
    if (child < 0)
        return fail_with_log(arena, daemon, "cannot be started", diagnostics);
    daemon->id = procfs_identify(child);
    for (long long deadline = clock_ms() + MPS_LISTEN_MS; !mps_daemon_answers(pipes);) {
        if (!procfs_is_running(daemon->id))
            return fail_with_log(arena, daemon, "ended at once", diagnostics);
        if (!clock_pause(1, deadline))
            return fail_with_log(arena, daemon, "does not answer", diagnostics);
    }
    return serves_a_client(arena) || fail_with_log(arena, daemon, "serves no client", diagnostics);
}

static bool stays_for(const struct mps_daemon *daemon, int patience_ms)
{
    for (long long deadline = clock_ms() + patience_ms; procfs_is_running(daemon->id);)
        if (!clock_pause(PAUSE_MS, deadline))
            return true;
    return false;
}

void mps_control_quit(struct arena *arena, const struct mps_daemon *daemon)
{
    const char *hidden = arena_printf(arena, "%s/quit", daemon->directory);
    int input[2];
    rename(mps_control_pipe_directory(arena, daemon), hidden);
    if (!mps_daemon_answers(hidden) || pipe2(input, O_CLOEXEC) != 0)
        return;
    file_write(input[1], "quit\n");
    close(input[1]);
    pid_t child = fork();
    if (child == 0) {
        setpgid(0, 0);
        dup2(input[0], STDIN_FILENO);
        setenv(MPS_PIPE_VARIABLE, hidden, 1);
        execl(daemon->control, daemon->control, NULL);
        _exit(STATUS_NOT_RUN);
    }
    close(input[0]);
    status_within(child, QUIT_MS);
}

/* Whether a process other than the keeper's own, such as a rank's child, may be a client. */
static bool may_have_client(const struct mps_daemon *daemon)
{
    DIR *processes = opendir("/proc");
    bool found = false;
    int pid = 0;
    for (struct dirent *entry; !found && processes && (entry = readdir(processes));) {
        if (!text_to_number(entry->d_name, &pid) || getsid(pid) == getsid(0))
            continue;
        struct arena scratch = {0};
        struct string_list environment = procfs_strings(&scratch, pid, "environ");
        found = text_same(procfs_variable(&environment, MPS_PIPE_VARIABLE),
                          mps_control_pipe_directory(&scratch, daemon));
        arena_free(&scratch);
    }
    if (processes)
        closedir(processes);
    return found;
}

void mps_control_clear(struct arena *arena, const struct mps_daemon *daemon)
{
    if (daemon->id.pid) {
        bool was_told = mps_daemon_answers(arena_printf(arena, "%s/quit", daemon->directory));
        while (stays_for(daemon, was_told ? LEAVE_MS : QUIT_MS) && may_have_client(daemon))
            continue;
        /* The group may still hold a server. Its number is not reused while it has a member. */
        if (procfs_is_running(daemon->id) ||
            procfs_identify(daemon->id.pid).start == daemon->id.start ||
            kill(daemon->id.pid, 0) != 0)
            kill(-daemon->id.pid, SIGKILL);
    }
    mps_directory_remove(daemon->directory);
}
