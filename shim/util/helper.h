/* Starts `gpuaffinity helper ...` from inside someone else's process. That process gets no child
 * and no SIGCHLD, and runs no fork handler. The helper has a session of its own, and inherits no
 * preload, signal mask, CPU binding or descriptor but those named, so no launcher waits for it. */
#ifndef GPUAFFINITY_HELPER_H
#define GPUAFFINITY_HELPER_H

#include "number_set.h"

#define HELPER_SUBCOMMAND "helper"

/* The command that was built or installed with the library in this directory, or NULL. */
const char *helper_find(struct arena *arena, const char *library_directory);

/* `arguments` follow "helper", up to a NULL. The descriptors in `kept`, a sorted set, keep their
 * numbers. Returns whether the helper started. */
bool helper_start(struct arena *arena, const char *command, const char *const *arguments,
                  char *const *environment, const struct number_set *kept);

/* Closes every descriptor but those in the sorted set; 0 to 2 become /dev/null instead. */
void helper_close_others(const struct number_set *kept);

/* The descriptor, moved to where neither a helper nor a shell script reuses its number. */
int helper_move_descriptor(int descriptor);
enum { HELPER_LOWEST_DESCRIPTOR = 100 };

#endif
