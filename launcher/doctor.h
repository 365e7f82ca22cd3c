/* The findings of `gpuaffinity doctor`. */
#ifndef GPUAFFINITY_DOCTOR_H
#define GPUAFFINITY_DOCTOR_H

#include "command.h"
#include "core/node.h"
#include "executable.h"

/* MPICH and its relatives. Some builds of MVAPICH have version 0. */
#define MPICH_LIBRARIES "libmpich* libmpi.so.12* libmpi.so.0*"

enum severity { FINE, RISKY, BROKEN };

struct doctor {
    const struct invocation *invocation;
    struct arena *arena;
    struct text text;
    bool found_broken;
    struct node node;
    struct rank rank;
    struct executable program; /* its path is NULL if none was named */
    struct names missing_libraries;
};

/* `cure` may be NULL for what is FINE. */
void doctor_say(struct doctor *doctor, enum severity severity, const char *topic, const char *cure,
                const char *format, ...) PRINTF_LIKE(5, 6);

void doctor_check_program(struct doctor *doctor);

#endif
