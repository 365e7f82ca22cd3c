/* Opens NVIDIA's libraries and finds functions in them. It calls glibc's dlsym directly, since a
 * plain call would come back to this library's own dlsym hook. */
#ifndef GPUAFFINITY_LOADER_H
#define GPUAFFINITY_LOADER_H

#include "diagnostics.h"

/* The name that a macro stands for, as a string. */
#define LOADER_NAME_OF(macro) LOADER_QUOTED(macro)
#define LOADER_QUOTED(name) #name

typedef void *dlsym_function(void *handle, const char *name);

/* glibc's dlsym. Calls nothing that a sanitizer intercepts, so it works before main. */
dlsym_function *loader_libc_dlsym(void);

void *loader_symbol(void *handle, const char *name);

/* A handle for the loaded object that holds `address`, which keeps that loaded until dlclose; or
 * NULL. */
void *loader_object_at(const void *address);

/* Opens a library for good, or returns NULL. One that is there but does not load is a warning. */
void *loader_open(struct arena *arena, const char *soname, struct diagnostics *diagnostics);

#endif
