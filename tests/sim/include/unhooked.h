/* glibc's own dlsym, for test code that must get past the library's hook. */
#ifndef SIM_UNHOOKED_H
#define SIM_UNHOOKED_H

#include <dlfcn.h>

static inline void *unhooked(void *handle, const char *name)
{
    void *(*look_up)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    if (!look_up)
        look_up = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
    /* No tail call: RTLD_NEXT counts from the object that calls. */
    void *volatile found = look_up(handle, name);
    return found;
}

#endif
