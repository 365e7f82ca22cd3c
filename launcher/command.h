/* What the subcommands share. Each returns the exit status. */
#ifndef GPUAFFINITY_COMMAND_H
#define GPUAFFINITY_COMMAND_H

#include "core/config.h"
#include "core/stop.h"
#include "core/text.h"

#define LIBRARY_NAME "libgpuaffinity.so"

enum subcommand { COMMAND_RUN, COMMAND_DEVICES, COMMAND_PLAN, COMMAND_DOCTOR, COMMAND_COUNT };

/* The flags that are no settings. */
enum option {
    OPTION_CONFIG,
    OPTION_JSON,
    OPTION_RANKS,
    OPTION_GPUS,
    OPTION_HOST,
    OPTION_PROGRAM,
    OPTION_TOPOLOGY,
    OPTION_RANK_CPUS,
    OPTION_COUNT
};

struct invocation {
    struct arena *arena;
    enum subcommand subcommand;
    struct sources sources;
    const char *options[OPTION_COUNT]; /* NULL if not given */
    char **arguments;                  /* what follows the flags, up to a NULL */
};

int command_run(const struct invocation *invocation);
int command_devices(const struct invocation *invocation);
int command_plan(const struct invocation *invocation);
int command_doctor(const struct invocation *invocation);

/* Prints an error and exits. Under `run` it ends the other ranks too. */
_Noreturn void command_fail(const struct invocation *invocation, int status, const char *format,
                            ...) PRINTF_LIKE(3, 4);

/* Prints the warnings, and fails if the notes hold an error. */
void command_deliver(const struct invocation *invocation, const struct notes *notes);

/* Writes to standard output in one call. */
void command_print(const struct invocation *invocation, const struct text *text);

#endif
