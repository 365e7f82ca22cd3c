/* The wrappers and handlers for the table in runtime_calls.h. */
#include "cuda_start.h"
#include "fold.h"
#include "fork_gate.h"
#include "process.h"
#include "refusal.h"
#include "runtime_calls.h"
#include "util/loader.h"

#include <dlfcn.h>

#define VERSION_11 "libcudart.so.11.0"
#define VERSION_12 "libcudart.so.12"
#define VERSION_13 "libcudart.so.13"

/* clang-format off */
#define ONLY_12(X, ...) X(12, __VA_ARGS__)
#define ONLY_13(X, ...) X(13, __VA_ARGS__)
#define UP_TO_12(X, ...) X(11, __VA_ARGS__) X(12, __VA_ARGS__)
#define FROM_12(X, ...) X(12, __VA_ARGS__) X(13, __VA_ARGS__)
#define ALL(X, ...) X(11, __VA_ARGS__) FROM_12(X, __VA_ARGS__)
/* clang-format on */

/* The first call may make the choice, and with it the view. */
static inline const struct device_view *view_at_call(const char *letters)
{
    if (!cuda_start_was_seen)
        cuda_start();
    if (letters[0] == '-' && !letters[1]) /* only cudaGetDeviceCount has no device */
        refusal_note_count(true);
    return process_view;
}

/* One wrapper for each runtime, under that runtime's symbol version: a process may hold several,
 * and after a tail call the return address does not tell which one the caller is linked to. */
#define VERSIONED(major, name, letters)                                                   \
    EXPORTED int versioned_##name##_##major(WORD_PARAMETERS);                             \
    __asm__(".symver versioned_" #name "_" #major "," #name "@" VERSION_##major);         \
    int versioned_##name##_##major(WORD_PARAMETERS)                                       \
    {                                                                                     \
        static void *_Atomic global;                                                      \
        void *real = NEXT(global, #name, VERSION_##major);                                \
        return real ? fold_and_call(view_at_call(letters), letters, real, WORD_ARGUMENTS) \
                    : CU_NO_DEVICE;                                                       \
    }

#define DEFINE(name, runtimes, letters)                                                   \
    runtimes(VERSIONED, name, letters) static int on_##name##_##runtimes(void *real,      \
                                                                         WORD_PARAMETERS) \
    {                                                                                     \
        return fold_and_call(view_at_call(letters), letters, real, WORD_ARGUMENTS);       \
    }

RUNTIME_CALLS(DEFINE)

/* `major` is 0 for any runtime. */
static any_handler *find_handler(const char *name, int major)
{
#define OR_IS(each, wanted) || (wanted) == (each)
#define MATCH(call, runtimes, letters)                            \
    if (is_named(name, #call) && (!major runtimes(OR_IS, major))) \
        return (any_handler *)on_##call##_##runtimes;
    RUNTIME_CALLS(MATCH)
    return NULL;
}

bool runtime_has_handler(const char *name)
{
    return name[0] == 'c' && name[1] == 'u' && name[2] == 'd' && find_handler(name, 0);
}

any_handler *runtime_handler(const char *name, void *real)
{
    fork_gate_enter();
    void *runtime = loader_object_at(real);
    int major = 0, matches = 0;
    for (int each = 11; runtime && each <= 13; each++)
        if (dlvsym(runtime, name,
                   each == 11   ? VERSION_11
                   : each == 12 ? VERSION_12
                                : VERSION_13) == real &&
            ++matches)
            major = each;
    if (runtime)
        dlclose(runtime);
    fork_gate_leave();
    dlerror();
    /* A library with no versions matches them all, and its arguments are anyone's guess. */
    return matches == 1 ? find_handler(name, major) : NULL;
}
