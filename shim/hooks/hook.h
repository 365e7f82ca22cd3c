/* What the wrappers have in common. A function is reached in two ways: a program that is linked to
 * it calls our exported wrapper, and one that looks it up at run time gets a thunk. Both call the
 * same handler, which takes the real function and then that function's own arguments. */
#ifndef GPUAFFINITY_HOOK_H
#define GPUAFFINITY_HOOK_H

#include "next.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

/* Any handler, with its type forgotten. */
typedef void any_handler(void);

#define UNPARENTHESIZE(...) __VA_ARGS__

/* Exports `name`. With nothing to wrap, as behind a weak reference, it returns `missing`. */
#define WRAPPER(name, parameters, handler, arguments, missing)             \
    EXPORTED int name parameters;                                          \
    int name parameters                                                    \
    {                                                                      \
        static void *_Atomic global;                                       \
        void *real = NEXT(global, #name, NULL);                            \
        return real ? handler(real, UNPARENTHESIZE arguments) : (missing); \
    }

/* The handler for a name that is looked up at run time, or NULL. These and is_named call nothing in
 * libc: sanitizers use dlsym before their own interceptors work. */
any_handler *driver_handler(const char *name);
any_handler *mpi_handler(const char *name);
bool runtime_has_handler(const char *name);

/* For such a name: the handler that suits the runtime which `real` is in, or NULL. */
any_handler *runtime_handler(const char *name, void *real);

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

/* Every hooked function returns an int and takes at most nine integers or pointers. Code that
 * serves many passes on nine whatever their types; both ABIs let a function ignore the surplus. */
typedef uintptr_t word;
enum { WORD_COUNT = 9 };
#define WORD_PARAMETERS \
    word w0, word w1, word w2, word w3, word w4, word w5, word w6, word w7, word w8
#define WORD_ARGUMENTS w0, w1, w2, w3, w4, w5, w6, w7, w8

/* A function that calls handler(real, ...), or `real` itself if it is NULL or one of ours. */
void *thunk_for(any_handler *handler, void *real);

/* Whether a runtime from before CUDA 11.3 is loaded, which gets every function through dlsym. */
extern atomic_bool has_old_runtime;

#endif
