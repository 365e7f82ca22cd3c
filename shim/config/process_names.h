/* The names of a process that a config file's sections are matched against: its host, its program
 * and its libraries. They come from /proc, or from a command line. What cannot be read is
 * left out. */
#ifndef GPUAFFINITY_PROCESS_NAMES_H
#define GPUAFFINITY_PROCESS_NAMES_H

#include "util/string_list.h"

struct process_names {
    const char *host;
    struct string_list
        programs; /* file names: the executable, and the script under an interpreter */
    struct string_list libraries; /* paths of shared libraries */
    const char *program;     /* the one for messages and reports: the script, if there is one */
    const char *const *argv; /* NULL if it is not known */
    bool is_out_of_reach;    /* of any preloaded library, as a static or setuid file is */
};

/* This host's name as the kernel has it. No name server is asked. */
const char *process_names_host(struct arena *arena);

/* Adds the names of a command: argv[0], and the script or module if that is an interpreter. */
void process_names_add_command(struct arena *arena, struct process_names *names,
                               const char *const *argv);

/* If `argv` starts an interpreter: the word that names its script or holds its code. Else NULL. */
const char *process_names_script(const char *const *argv);

bool process_names_is_interpreter(const struct process_names *names);

/* The paths of this process's shared libraries, in the order of loading. */
struct string_list process_names_loaded_libraries(struct arena *arena);

struct process_names process_names_of_this_process(struct arena *arena);

#endif
