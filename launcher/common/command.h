/* What the subcommands share. Each returns the exit status. */
#ifndef GPUAFFINITY_COMMAND_H
#define GPUAFFINITY_COMMAND_H

#include "config/config.h"
#include "util/text.h"

#define LIBRARY_NAME "libgpuaffinity.so"

enum subcommand {
    COMMAND_RUN,
    COMMAND_DEVICES,
    COMMAND_PLAN,
    COMMAND_DOCTOR,
    COMMAND_SUMMARY,
    COMMAND_SELFTEST,
    COMMAND_STATUS,
    COMMAND_TUNE,
    COMMAND_COUNT
};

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
    OPTION_ENV,
    OPTION_BY,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_FORMAT,
    OPTION_TIMEOUT,
    OPTION_WATCH,
    OPTION_RANK_LIST,
    OPTION_METRIC,
    OPTION_TIME,
    OPTION_PREPARE,
    OPTION_BUDGET,
    OPTION_COUNT
};

struct invocation {
    struct arena *arena;
    const struct subcommand_row *table; /* of all subcommands */
    enum subcommand subcommand;
    struct sources sources;
    const char *options[OPTION_COUNT];  /* NULL if not given */
    struct string_list assignments;     /* of --env */
    const struct invocation *next_part; /* of an MPMD job: its -n, --program and arguments count */
    char **arguments;                   /* what follows the flags, up to a NULL */
};

struct subcommand_row {
    const char *name;
    int (*run)(const struct invocation *invocation); /* returns the exit status */
    int most_arguments;
    bool takes_command; /* its flags end at the first other word */
    const char *usage, *purpose, *examples;
};

/* Prints an error and exits. Under `run` it ends the other ranks too. */
_Noreturn void command_fail(const struct invocation *invocation, int status, const char *cause,
                            const char *cure);

/* Prints the warnings, and fails in the same way if they are fatal. `strict` may be NULL. */
void command_deliver(const struct invocation *invocation, struct diagnostics *diagnostics,
                     const char *strict);

/* Writes to standard output in one call. */
void command_print(const struct invocation *invocation, const struct text *text);

#endif
