/* Finding the function that a wrapper stands in front of. */
#include "config/process_names.h"
#include "fork_gate.h"
#include "hook.h"
#include "util/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>

/* The linker defines both. */
extern const char __ehdr_start[] __attribute__((visibility("hidden"))); /* NOLINT */
extern const char _etext[] __attribute__((visibility("hidden")));       /* NOLINT */

bool is_our_code(const void *address)
{
    return (uintptr_t)address >= (uintptr_t)__ehdr_start && (uintptr_t)address < (uintptr_t)_etext;
}

static void *find_in(void *handle, const char *name, const char *version)
{
    void *found = version ? dlvsym(handle, name, version) : loader_symbol(handle, name);
    return is_our_code(found) ? NULL : found;
}

/* RTLD_NEXT misses libraries opened with RTLD_LOCAL, as Python opens them. Those ahead of us are
 * passed over, since their definitions lead back here. */
static void *find_in_local_scopes(const char *name, const char *version)
{
    struct arena arena = {0};
    struct string_list libraries = process_names_loaded_libraries(&arena);
    Dl_info self = {0};
    void *found = NULL;
    int i = 0;
    dladdr(__ehdr_start, &self);
    while (i < libraries.count && strcmp(libraries.items[i], self.dli_fname) != 0)
        i++;
    while (!found && ++i < libraries.count) {
        void *handle = dlopen(libraries.items[i], RTLD_LAZY | RTLD_NOLOAD);
        found = handle ? find_in(handle, name, version) : NULL;
        if (handle && !found) /* the one that we call into stays open */
            dlclose(handle);
    }
    arena_free(&arena);
    return found;
}

void *next_definition(const char *name, const char *version)
{
    int saved_errno = errno;
    void *found = find_in(RTLD_NEXT, name, version);
    if (!found) {
        fork_gate_enter();
        found = find_in_local_scopes(name, version);
        fork_gate_leave();
    }
    dlerror();
    errno = saved_errno;
    return found;
}
