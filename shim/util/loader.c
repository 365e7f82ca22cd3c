#include "loader.h"

#include "startup.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define FIRST_GLIBC "GLIBC_2.17"
#else
#error "gpuaffinity supports x86-64 and aarch64"
#endif

STARTUP_CODE dlsym_function *loader_libc_dlsym(void)
{
    STARTUP_DATA static dlsym_function *_Atomic cached;
    if (!cached)
        cached = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    return cached;
}

STARTUP_CODE void *loader_symbol(void *handle, const char *name)
{
    /* RTLD_NEXT counts from the caller, which a tail call would move out of this library. */
    void *volatile symbol = loader_libc_dlsym()(handle, name);
    return symbol;
}

void *loader_object_at(const void *address)
{
    Dl_info object;
    struct link_map *map = NULL;
    return dladdr1(address, &object, (void **)&map, RTLD_DL_LINKMAP)
               ? dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD)
               : NULL;
}

void *loader_open(struct arena *arena, const char *soname, struct diagnostics *diagnostics)
{
    void *handle = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    const char *problem = handle ? NULL : dlerror();
    if (problem &&
        (strncmp(problem, soname, strlen(soname)) != 0 || !strstr(problem, strerror(ENOENT))))
        diagnostics_warn(diagnostics, SCOPE_NODE, "library-load",
                         arena_printf(arena, "cannot load %s (%s)", soname, problem),
                         strstr(problem, strerror(EMFILE))
                             ? "raise ulimit -n"
                             : "check LD_LIBRARY_PATH, or have the NVIDIA driver reinstalled");
    return handle;
}
