#include "command.h"

#include "core/file.h"
#include "core/report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void command_fail(const struct invocation *invocation, int status, const char *format, ...)
{
    struct arena *arena = invocation->arena;
    va_list arguments;
    va_start(arguments, format);
    const char *problem = arena_vprintf(arena, format, arguments);
    va_end(arguments);

    struct rank rank = rank_detect(NULL, &(struct notes){.arena = arena});
    const char *speaker =
        rank.launcher ? report_speaker(arena, subject_host(arena), &rank) : "gpuaffinity";
    const char *message = arena_printf(arena, "%s: error: %s\n", speaker, problem);
    if (invocation->subcommand == COMMAND_RUN)
        stop_job(status, message);
    file_write(STDERR_FILENO, message);
    exit(status);
}

void command_deliver(const struct invocation *invocation, const struct notes *notes)
{
    for (int i = 0; i < notes->count; i++)
        if (notes->items[i].kind != NOTE_REPORT)
            file_write(STDERR_FILENO,
                       arena_printf(invocation->arena, "gpuaffinity: %s: warning: %s\n",
                                    subject_host(invocation->arena), notes->items[i].text));
    if (notes->error)
        command_fail(invocation, STOP_STATUS, "%s", notes->error);
}

void command_print(const struct invocation *invocation, const struct text *text)
{
    int error = file_write(STDOUT_FILENO, text->data);
    if (error)
        command_fail(invocation, STOP_STATUS, "cannot write to standard output: %s",
                     strerror(error));
}
