/* Functions that are looked up at run time: by static CUDA runtimes, ctypes and MPI libraries. */
#include "core/loader.h"
#include "hook.h"

#include <dlfcn.h>

static bool same(const char *a, const char *b)
{
    for (; *a == *b; a++, b++)
        if (!*a)
            return true;
    return false;
}

handler *lookup_handler(const char *name)
{
    if (name[0] == 'c' && name[1] == 'u')
        return same(name, "cuInit") ? on_cu_init
               : same(name, "cuGetProcAddress") || same(name, "cuGetProcAddress_v2")
                   ? on_get_proc_address
               : same(name, "cuCtxGetCurrent")                                   ? on_get_current
               : same(name, "cuCtxSetCurrent")                                   ? on_set_current
               : same(name, "cuCtxGetDevice") || same(name, "cuCtxGetDevice_v2") ? on_get_device
                                                                                 : NULL;
    name += name[0] == 'P';
    if (name[0] == 'M' &&
        (same(name, "MPI_Init") || same(name, "MPI_Init_thread") || same(name, "MPI_Session_init")))
        return on_mpi_init;
    return NULL;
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
        /* The caller wants the real one, and may have it in a scope that we cannot see. If there is
         * none, the look-up must fail as it would without us, and leave dlerror set. */
        found = next_definition(name, NULL);
        if (!found)
            return loader_symbol(RTLD_NEXT, name);
    }
    return thunk_for(lookup_handler(name), found);
}

dlsym_function *dlsym_route(void *handle, const char *name);

dlsym_function *dlsym_route(void *handle, const char *name)
{
    /* Old runtimes fetch every function there is, even this one, which no compute program wants. */
    if (same(name, "cuVDPAUGetDevice"))
        has_old_runtime = true;
    /* Whoever asks for RTLD_NEXT is a wrapper too, and would loop if it got ours. */
    return handle != RTLD_NEXT && lookup_handler(name) ? hooked_dlsym : next_dlsym();
}
