/* Where this command's library is, and how it gets into LD_PRELOAD. */
#ifndef GPUAFFINITY_SELF_H
#define GPUAFFINITY_SELF_H

#include "core/subject.h"

/* Beside the command in a build tree; else where `make install` put it, relative to the command. */
const char *self_library_directory(struct arena *arena);

/* NULL if the library in that directory can go into LD_PRELOAD, else the cause and the cure. */
const char *self_preload_problem(struct arena *arena, const char *library_directory);

/* The libraries in LD_PRELOAD, in order. */
struct names self_preloaded(struct arena *arena);

#endif
