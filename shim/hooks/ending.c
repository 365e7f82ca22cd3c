/* The ways of ending that run no exit handler. Programs take them from signal handlers, with a
 * broken heap and after vfork, so nothing here allocates, locks or loads. */
#include "hook.h"
#include "refusal.h"
#include "reporting.h"
#include "util/loader.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

static struct {
    void (*abort)(void);
    void (*exit)(int status);
    void (*fail)(const char *, const char *, unsigned, const char *);
} next;

__attribute__((constructor)) static void find_next(void)
{
    next.abort = loader_symbol(RTLD_NEXT, "abort");
    next.exit = loader_symbol(RTLD_NEXT, "_exit");
    next.fail = loader_symbol(RTLD_NEXT, "__assert_fail");
}

/* Another library's constructor may run before ours. */
#define CALL_NEXT(member, ...)    \
    do {                          \
        if (!next.member)         \
            find_next();          \
        next.member(__VA_ARGS__); \
        __builtin_unreachable();  \
    } while (0)

EXPORTED void abort(void)
{
    refusal_explain();
    CALL_NEXT(abort, );
}

/* NOLINTBEGIN: these are glibc's names */
EXPORTED _Noreturn void __assert_fail(const char *assertion, const char *file, unsigned line,
                                      const char *function);
void __assert_fail(const char *assertion, const char *file, unsigned line, const char *function)
{
    refusal_explain();
    CALL_NEXT(fail, assertion, file, line, function);
}

EXPORTED void(_exit)(int status)
{
    refusal_at_exit(status);
    reporting_at_end();
    CALL_NEXT(exit, status);
}

EXPORTED void _Exit(int status)
{
    refusal_at_exit(status);
    reporting_at_end();
    CALL_NEXT(exit, status);
}
/* NOLINTEND */
