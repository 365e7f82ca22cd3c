/* Finds the function that a wrapper stands in front of. All of these keep errno. */
#ifndef GPUAFFINITY_NEXT_H
#define GPUAFFINITY_NEXT_H

#include <stdbool.h>

/* The function that code at `caller` would have reached without us, or NULL. Its library stays
 * loaded for good. `version` may be NULL, and a NULL caller sees the global scope alone. */
void *next_definition(const char *name, const char *version, const void *caller);

/* Whether the function's library, or one that it needs, has the MPI profiling interface. The serial
 * stubs that some libraries bring instead of MPI do not. */
bool is_in_real_mpi(const void *function);

/* next_definition with a memory, for a wrapper that keeps `global` for the purpose. */
void *next_remembered(void *_Atomic *global, const char *name, const char *version,
                      const void *caller);

/* Whether the address lies in this library's code. */
bool is_our_code(const void *address);

#endif
