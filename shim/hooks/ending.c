/* The ways of exiting that run no exit handler. Programs take them from signal handlers, with a
 * broken heap and after vfork, so nothing here allocates, locks or loads. */
#include "hook.h"
#include "reporting.h"
#include "task.h"
#include "util/loader.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

static void (*next_exit)(int status);

__attribute__((constructor)) static void find_next(void)
{
    next_exit = loader_symbol(RTLD_NEXT, "_exit");
}

/* NOLINTBEGIN: these are glibc's names */
EXPORTED void(_exit)(int status)
{
    reporting_at_end(status);
    task_at_end(status);
    if (!next_exit) /* another library's constructor may run before ours */
        find_next();
    next_exit(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status)
{
    _exit(status);
}
/* NOLINTEND */
