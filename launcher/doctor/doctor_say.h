/* What the checks of `gpuaffinity doctor` share: the node and program under examination, and the
 * text that their answers go into. */
#ifndef GPUAFFINITY_DOCTOR_SAY_H
#define GPUAFFINITY_DOCTOR_SAY_H

#include "common/command.h"
#include "common/executable.h"
#include "placement/node.h"

/* MPICH and its relatives. Some builds of MVAPICH have version 0. */
#define MPICH_LIBRARIES "libmpich* libmpi.so.12* libmpi.so.0*"

enum severity { FINE, RISKY, BROKEN };

struct doctor {
    const struct invocation *invocation;
    struct arena *arena;
    struct text text;
    struct string_list problems; /* the parts of the text that are not FINE */
    bool found_broken;
    struct node node;
    struct rank rank;
    bool is_masked;            /* it would see fewer GPUs than the job has */
    struct executable program; /* its path is NULL if none was named */
    struct string_list missing_libraries;
};

/* `cure` may be NULL for what is FINE. */
void doctor_say(struct doctor *doctor, enum severity severity, const char *topic, const char *cure,
                const char *format, ...) PRINTF_LIKE(5, 6);

/* Says each diagnostic under `topic`, and frees them. Returns whether there were none. */
bool doctor_relay(struct doctor *doctor, enum severity of_warnings, const char *topic,
                  struct diagnostics *diagnostics);

/* Whether the program runs a script, so that its own file says little of what it will load. */
bool doctor_is_interpreter(const struct doctor *doctor);

#endif
