#include "self.h"

#include "command.h"
#include "core/environment.h"
#include "paths.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *self_library_directory(struct arena *arena)
{
    char *self = arena_alloc(arena, PATH_MAX, 1), *installed = arena_alloc(arena, PATH_MAX, 1);
    if (!realpath("/proc/self/exe", self))
        return LIBDIR;
    const char *beside = dirname(self);
    if (access(arena_printf(arena, "%s/" LIBRARY_NAME, beside), F_OK) == 0)
        return beside;
    const char *relative = arena_printf(arena, "%s/" LIBDIR_FROM_BINDIR, beside);
    if (realpath(arena_printf(arena, "%s/" LIBRARY_NAME, relative), installed))
        return dirname(installed);
    return access(LIBDIR "/" LIBRARY_NAME, F_OK) == 0 ? LIBDIR : relative;
}

const char *self_preload_problem(struct arena *arena, const char *library_directory)
{
    const char *path = arena_printf(arena, "%s/" LIBRARY_NAME, library_directory);
    if (access(path, R_OK) != 0) {
        const char *reason = strerror(errno);
        return arena_printf(arena,
                            "cannot read %s: %s; install gpuaffinity again with 'make install'",
                            text_quote(arena, path), reason);
    }
    if (strpbrk(path, " :") || text_matches_any("*$ORIGIN/* *$LIB/* *$PLATFORM/* *${*", path))
        return arena_printf(
            arena,
            "LD_PRELOAD cannot hold %s: the loader splits at spaces and colons, and "
            "expands $; move gpuaffinity to a path without them",
            text_quote(arena, path));
    return NULL;
}

struct names self_preloaded(struct arena *arena)
{
    const char *list = environment_get("LD_PRELOAD");
    struct names libraries = {0};
    for (char *rest = list ? arena_strndup(arena, list, strlen(list)) : NULL; rest;) {
        const char *library = strsep(&rest, " :");
        if (*library)
            names_add(arena, &libraries, library);
    }
    return libraries;
}
