/* What the wrappers have in common. A function is reached in two ways: a program that is linked to
 * it calls our exported wrapper, and one that looks it up at run time gets a thunk. Both call the
 * same handler, which takes the real function and then that function's own arguments. */
#ifndef GPUAFFINITY_HOOK_H
#define GPUAFFINITY_HOOK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))

/* Any handler, with its type forgotten. */
typedef void any_handler(void);

/* The definition that the program would have reached without us, or NULL. `version` may be NULL. */
void *next_definition(const char *name, const char *version);

/* The same, remembered in `cache`. */
static inline void *next_cached(void *_Atomic *cache, const char *name, const char *version)
{
    void *real = atomic_load_explicit(cache, memory_order_acquire);
    if (!real)
        *cache = real = next_definition(name, version);
    return real;
}

#define UNPARENTHESIZE(...) __VA_ARGS__

/* Exports `name`. With nothing to wrap, as behind a weak reference, it returns `missing`. */
#define WRAPPER(name, parameters, handler, arguments, missing)             \
    EXPORTED int name parameters;                                          \
    int name parameters                                                    \
    {                                                                      \
        static void *_Atomic cache;                                        \
        void *real = next_cached(&cache, #name, NULL);                     \
        return real ? handler(real, UNPARENTHESIZE arguments) : (missing); \
    }

/* The handler for a name that is looked up at run time, or NULL. These and is_named call nothing in
 * libc: sanitizers use dlsym before their own interceptors work. */
any_handler *driver_handler(const char *name);
any_handler *mpi_handler(const char *name);

static inline bool is_named(const char *name, const char *wanted)
{
    for (; *name == *wanted; name++, wanted++)
        if (!*name)
            return true;
    return false;
}

/* Inside one of those functions: answers with `handler` if the name is `wanted`. */
#define HANDLE(name, wanted, handler) \
    if (is_named(name, #wanted))      \
    return (any_handler *)(handler)

/* A function that calls handler(real, ...), or `real` itself if it is NULL or one of ours. */
void *thunk_for(any_handler *handler, void *real);

/* Whether the address lies in this library's code. */
bool is_our_code(const void *address);

/* Whether a runtime from before CUDA 11.3 is loaded, which gets every function through dlsym. */
extern atomic_bool has_old_runtime;

#endif
