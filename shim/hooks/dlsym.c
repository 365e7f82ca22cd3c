/* Functions that are looked up at run time: by static CUDA runtimes, ctypes and MPI libraries. */
#include "fork_gate.h"
#include "hook_table.h"
#include "next.h"
#include "util/loader.h"

#include <dlfcn.h>

/* The row that suits the shared runtime which `real` is in, or NULL. */
static const struct hook *runtime_hook(const char *name, void *real)
{
    fork_gate_enter();
    void *runtime = loader_object_at(real);
    int major = 0, matches = 0;
    for (int each = 11; runtime && hook_symbol_version(each); each++)
        if (dlvsym(runtime, name, hook_symbol_version(each)) == real && ++matches)
            major = each;
    if (runtime)
        dlclose(runtime);
    fork_gate_leave();
    dlerror();
    /* A library with no versions matches them all, and its arguments are anyone's guess. */
    return matches == 1 ? hook_named(name, major) : NULL;
}

/* glibc's, or that of another preloaded library that hooks dlsym. dlsym_entry.S reads it too. */
dlsym_function *_Atomic dlsym_next;

static dlsym_function *next_dlsym(void)
{
    if (!dlsym_next)
        dlsym_next = (dlsym_function *)loader_symbol(RTLD_NEXT, "dlsym");
    return dlsym_next;
}

static void *hooked_dlsym(void *handle, const char *name)
{
    void *found = next_dlsym()(handle, name);
    if (is_our_code(found) || (!found && handle == RTLD_DEFAULT)) {
        /* The caller wants the real one, and RTLD_DEFAULT includes the caller's own scope. If there
         * is none, the look-up must fail as it would without us, and leave dlerror set. */
        found = next_definition(name, NULL,
                                handle == RTLD_DEFAULT ? __builtin_return_address(0) : NULL);
        if (!found)
            return loader_symbol(RTLD_NEXT, name);
    }
    const struct hook *hook = hook_named(name, 0);
    return hook_thunk(found && hook->runtime ? runtime_hook(name, found) : hook, found,
                      CALLER_DIRECT);
}

dlsym_function *dlsym_route(void *handle, const char *name);

dlsym_function *dlsym_route(void *handle, const char *name)
{
    /* Old runtimes fetch every function there is, even this one, which no compute program wants. */
    if (is_named(name, "cuVDPAUGetDevice"))
        hook_table_has_old_runtime = true;
    /* Whoever asks for RTLD_NEXT is a wrapper too, and would loop if it got ours. */
    return handle != RTLD_NEXT && hook_named(name, 0) ? hooked_dlsym : next_dlsym();
}
