#include "self.h"

#include "command.h"
#include "paths.h"
#include "util/file.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *self_command(struct arena *arena)
{
    return file_real_path(arena, "/proc/self/exe");
}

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

bool self_can_preload(struct arena *arena, const char *library_directory,
                      struct diagnostics *diagnostics)
{
    const char *path = arena_printf(arena, "%s/" LIBRARY_NAME, library_directory);
    const char *quoted = text_quote(arena, path);
    if (access(path, R_OK) != 0)
        return diagnostics_fail(diagnostics, "no-library",
                                arena_printf(arena, "cannot read %s: %s", quoted, strerror(errno)),
                                "install gpuaffinity again with 'make install'");
    if (strpbrk(path, " :") || text_matches_any("*$ORIGIN/* *$LIB/* *$PLATFORM/* *${*", path))
        return diagnostics_fail(
            diagnostics, "no-library",
            arena_printf(
                arena,
                "LD_PRELOAD cannot hold %s: the loader splits at spaces and colons, and expands $",
                quoted),
            "move gpuaffinity to a path without them");
    return true;
}

struct string_list self_preloaded(struct arena *arena)
{
    return string_list_split(arena, getenv("LD_PRELOAD"), " :");
}
