/* Functions that are looked up at run time: by static CUDA runtimes, ctypes and MPI libraries. */
#include "hook.h"
#include "util/loader.h"

#include <dlfcn.h>

static any_handler *lookup_handler(const char *name)
{
    return name[0] == 'c' ? driver_handler(name) : mpi_handler(name);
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
    any_handler *handler = lookup_handler(name);
    if (found && !handler)
        handler = runtime_handler(name, found);
    return handler ? thunk_for(handler, found) : found;
}

dlsym_function *dlsym_route(void *handle, const char *name);

dlsym_function *dlsym_route(void *handle, const char *name)
{
    /* Old runtimes fetch every function there is, even this one, which no compute program wants. */
    if (is_named(name, "cuVDPAUGetDevice"))
        has_old_runtime = true;
    /* Whoever asks for RTLD_NEXT is a wrapper too, and would loop if it got ours. */
    return handle != RTLD_NEXT && (lookup_handler(name) || runtime_has_handler(name))
               ? hooked_dlsym
               : next_dlsym();
}
