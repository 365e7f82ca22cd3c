/* Starts `gpuaffinity helper ...` from inside someone else's process. That process gets no child
 * and no SIGCHLD, and runs no fork handler. The helper has a session of its own, and inherits no
 * preload, signal mask, CPU binding or descriptor but those named, so no launcher waits for it. */
#ifndef GPUAFFINITY_HELPER_H
#define GPUAFFINITY_HELPER_H

#include "number_set.h"
#include "procfs.h"

#define HELPER_SUBCOMMAND "helper"

/* The command that was built or installed with the library in this directory, or NULL. */
const char *helper_find(struct arena *arena, const char *library_directory);

/* `arguments` follow "helper", up to a NULL. The descriptors in `kept`, a sorted set, keep their
 * numbers. Returns whether the helper started. */
bool helper_start(struct arena *arena, const char *command, const char *const *arguments,
                  char *const *environment, const struct number_set *kept);

/* Connects to the helper at `name`. If there is none, it starts `helper TASK LISTENER ARGUMENT...`,
 * which so always has a first caller. Returns -1 as node_socket_meet fails, or with ENOEXEC. */
int helper_call(struct arena *arena, const char *command, const char *name, const char *task,
                const char *const *arguments, char *const *environment);

/* What the holder keeps until a process ends. */
struct holding {
    struct process_id process;
    struct number_set descriptors; /* sorted */
    int last;                      /* the one of them to close last, or 0 */
    struct process_id parent;      /* it then goes on while this one lives, */
    int linger_seconds;            /* for so long at most */
    /* Then it writes these lines, unless somebody has connected to `last`. Each may be NULL. */
    const char *line, *path; /* no path means standard error, which must be among the descriptors */
    const char *site_line, *site_path;
};
bool helper_hold(struct arena *arena, const char *command, const struct holding *holding);

/* Holds a name for as long as this process lives. Returns its descriptor, or -1 with errno set. */
int helper_show_marker(const char *name);

/* Closes every descriptor but those in the sorted set; 0 to 2 become /dev/null instead. */
void helper_close_others(const struct number_set *kept);

/* For a helper: raises its limit on descriptors as far as it may, and returns that. */
int helper_allow_descriptors(void);

/* The descriptor, moved to where neither a helper nor a shell script reuses its number. */
int helper_move_descriptor(int descriptor);

#endif
