/* What the hooks have in common. A function is reached in two ways: a program that is linked to it
 * calls our exported stub, and one that looks it up at run time gets a thunk. Both lead to the
 * handler that the function's row names, with a struct call. */
#ifndef GPUAFFINITY_HOOK_H
#define GPUAFFINITY_HOOK_H

#include "gpu/vendor.h"
#include "hook_rows.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

/* Every hooked function returns an int and takes at most nine integers or pointers. All nine are
 * passed on whatever their types; both ABIs let a function ignore the surplus. */
typedef uintptr_t word;
enum { WORD_COUNT = 9 };

#define HANDLER_NUMBER(name) HANDLER_##name,
enum handler { HANDLERS(HANDLER_NUMBER) HANDLER_allocate /* which only calls the real one */ };

/* No pointers: a table without relocations costs a bystander nothing to load. */
struct hook {
    unsigned short name; /* see hook_name */
    char letters[7];     /* see fold.h */
    unsigned char handler;
    unsigned char runtime; /* the major version of the shared runtime that has it, or 0 */
    unsigned short since;  /* the CUDA version from which cuGetProcAddress gives this form */
};

/* How the caller came by the function. */
enum caller_kind {
    CALLER_DIRECT,    /* it is linked to it, or asked dlsym */
    CALLER_LOOKED_UP, /* through cuGetProcAddress, as NVIDIA's bindings for Python do */
    CALLER_RUNTIME,   /* it is a CUDA runtime, which fetches all its functions as it starts */
};

struct call {
    const struct hook *hook;
    void *real;
    const void *caller;
    word *arguments;
    enum caller_kind kind;
};

static inline int call_real_once(const struct call *call)
{
    const word *w = call->arguments;
    return ((int (*)(word, word, word, word, word, word, word, word, word))call->real)(
        w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8]);
}

/* See allocation.h. */
int allocation_retry(const struct call *call);

static inline int call_real(const struct call *call)
{
    int result = call_real_once(call);
    return result == CU_OUT_OF_MEMORY ? allocation_retry(call) : result;
}

#define HANDLER_DECLARATION(name) int on_##name(const struct call *call);
HANDLERS(HANDLER_DECLARATION)

/* Calls nothing in libc: sanitizers use dlsym before their own interceptors work. */
static inline bool is_named(const char *name, const char *wanted)
{
    for (; *name == *wanted; name++, wanted++)
        if (!*name)
            return true;
    return false;
}

#endif
