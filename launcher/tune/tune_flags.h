/* The flags of `tune` that are no settings, checked before any trial. */
#ifndef GPUAFFINITY_TUNE_FLAGS_H
#define GPUAFFINITY_TUNE_FLAGS_H

#include "common/command.h"

#include <regex.h>

struct tune_flags {
    struct number_set ranks; /* sorted; empty if not given */
    enum option judge;     /* OPTION_METRIC or OPTION_TIME, or OPTION_COUNT for the elapsed time */
    regex_t *pattern;      /* of that flag, with a group; or NULL */
    double budget_seconds; /* infinite if not given */
};

/* Exits after a mistake. */
struct tune_flags tune_flags_read(const struct invocation *invocation);

/* Fails with a message that starts with the flag and its value. */
_Noreturn void tune_flags_refuse(const struct invocation *invocation, enum option option,
                                 const char *problem, const char *cure);

#endif
