/* Where this command's library is, and how it gets into LD_PRELOAD. */
#ifndef GPUAFFINITY_SELF_H
#define GPUAFFINITY_SELF_H

#include "util/diagnostics.h"
#include "util/string_list.h"

/* The absolute path of this command. */
const char *self_command(struct arena *arena);

/* Beside the command in a build tree; else where `make install` put it, relative to the command. */
const char *self_library_directory(struct arena *arena);

/* Whether the library in that directory can go into LD_PRELOAD. Fails through the diagnostics. */
bool self_can_preload(struct arena *arena, const char *library_directory,
                      struct diagnostics *diagnostics);

/* The libraries in LD_PRELOAD, in order. */
struct string_list self_preloaded(struct arena *arena);

#endif
