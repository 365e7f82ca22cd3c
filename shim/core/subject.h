/* The names that a config file's sections are matched against. */
#ifndef GPUAFFINITY_SUBJECT_H
#define GPUAFFINITY_SUBJECT_H

#include "arena.h"

#include <stdbool.h>

struct names {
    const char **items;
    int count;
};

struct subject {
    const char *host;
    struct names programs;  /* file names: the executable, and the script under an interpreter */
    struct names libraries; /* paths of shared libraries */
};

void names_add(struct arena *arena, struct names *names, const char *name);

/* Whether the file name of any of them matches one of the space-separated shell patterns. */
bool names_match(const struct names *names, const char *patterns);

/* This host's name as the kernel has it. No name server is asked. */
const char *subject_host(struct arena *arena);

/* Adds the names of a command: argv[0], and the script or module if that is an interpreter. */
void subject_add_command(struct arena *arena, struct subject *subject, const char *const *argv);

/* The paths of this process's shared libraries, in the order of loading. */
struct names subject_loaded_libraries(struct arena *arena);

struct subject subject_of_this_process(struct arena *arena);

#endif
