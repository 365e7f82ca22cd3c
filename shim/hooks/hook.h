/* What the wrappers have in common. */
#ifndef GPUAFFINITY_HOOK_H
#define GPUAFFINITY_HOOK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

/* Every wrapped function returns an int and takes at most five integers or pointers, which both
 * ABIs pass in registers. Passing them on as words keeps MPI's handles whole, be they ints or
 * pointers. */
typedef uintptr_t word;
#define WORDS word a, word b, word c, word d, word e
typedef int wrapped(WORDS);

/* Does our part around a call of `real`. */
typedef int handler(wrapped *real, WORDS);

handler on_mpi_init, on_cu_init, on_get_proc_address;
handler on_get_current, on_set_current, on_get_device;
handler on_runtime_get_current, on_runtime_get_device;

/* Whether a runtime from before CUDA 11.3 is loaded, which gets every function through dlsym. */
extern atomic_bool has_old_runtime;

/* The definition that the program would have reached without us, or NULL. `version` may be NULL. */
void *next_definition(const char *name, const char *version);

/* The same, remembered in `cache`. */
static inline wrapped *next_cached(wrapped *_Atomic *cache, const char *name, const char *version)
{
    wrapped *real = atomic_load_explicit(cache, memory_order_acquire);
    if (!real)
        *cache = real = (wrapped *)next_definition(name, version);
    return real;
}

/* Exports `name`. With nothing to wrap, as behind a weak reference, it returns `missing`. */
#define WRAPPER(name, handle, missing)                         \
    EXPORTED wrapped name;                                     \
    int name(WORDS)                                            \
    {                                                          \
        static wrapped *_Atomic cache;                         \
        wrapped *real = next_cached(&cache, #name, 0);         \
        return real ? handle(real, a, b, c, d, e) : (missing); \
    }

/* The handler for a name that is looked up at run time, or NULL. Calls nothing in libc: sanitizers
 * use dlsym before their own interceptors work. */
handler *lookup_handler(const char *name);

/* A function that calls handle(real, ...), or `real` itself if it is NULL or one of ours. */
void *thunk_for(handler *handle, void *real);

/* Whether the address lies in this library's code. */
bool is_our_code(const void *address);

#endif
