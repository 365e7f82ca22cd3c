#include "command.h"

#include "core/report.h"
#include "rank/job.h"
#include "rank/job_abort.h"
#include "util/file.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_first_to_say(const struct diagnostic *diagnostic, void *rank)
{
    return diagnostic->level != LEVEL_ERROR || job_show_marker(rank, diagnostic->cause);
}

/* Prints, and exits with `status` if the diagnostics are fatal. */
static void deliver(const struct invocation *invocation, struct diagnostics *diagnostics,
                    const char *strict, int status)
{
    struct arena *arena = invocation->arena;
    struct diagnostics ignored = {0};
    struct rank rank = rank_detect(arena, NULL, &ignored);
    diagnostics_free(&ignored);
    struct print_options options = {
        .speaker =
            rank.launcher ? report_speaker(arena, process_names_host(arena), &rank) : "gpuaffinity",
        .strict = strict,
        .is_ours = is_first_to_say,
        .data = &rank};
    if (diagnostics_print(diagnostics, &options))
        return;
    /* A script between the launcher and us may have a use for a command that cannot run. */
    if (invocation->subcommand == COMMAND_RUN &&
        (status == STATUS_MISTAKE || !rank.launcher_pid || rank.launcher_pid == getppid()))
        job_abort(status);
    exit(status);
}

void command_fail(const struct invocation *invocation, int status, const char *cause,
                  const char *cure)
{
    struct diagnostics diagnostics = {0};
    diagnostics_fail(&diagnostics, "usage", cause, cure);
    deliver(invocation, &diagnostics, NULL, status);
    abort();
}

void command_deliver(const struct invocation *invocation, struct diagnostics *diagnostics,
                     const char *strict)
{
    deliver(invocation, diagnostics, strict, STATUS_MISTAKE);
}

void command_print(const struct invocation *invocation, const struct text *text)
{
    int error = file_write(STDOUT_FILENO, text->data);
    if (error == EPIPE) /* as behind head, which is no mistake */
        raise(SIGPIPE);
    if (error)
        command_fail(
            invocation, STATUS_MISTAKE,
            arena_printf(invocation->arena, "cannot write to standard output: %s", strerror(error)),
            NULL);
}
