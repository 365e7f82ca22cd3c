/* The private directory of one MPS daemon: "pipe" in it holds the daemon's sockets, and "log"
 * its output. Whoever keeps the daemon holds a lock on the directory, so one that nobody has
 * locked was left by the dead. */
#ifndef GPUAFFINITY_MPS_DIRECTORY_H
#define GPUAFFINITY_MPS_DIRECTORY_H

#include "util/diagnostics.h"
#include "util/string_list.h"

/* Makes and locks one under TMPDIR, or else /tmp. Children inherit the lock until they exec. Fails
 * through the diagnostics, with NULL. */
const char *mps_directory_make(struct arena *arena, struct diagnostics *diagnostics);

/* This user's directories on this host that were left behind, now locked. */
struct string_list mps_directory_abandoned(struct arena *arena);

void mps_directory_remove(const char *directory);

#endif
