#include "next.h"

#include "config/process_names.h"
#include "fork_gate.h"
#include "util/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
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
    const ElfW(Sym) *symbol = NULL;
    Dl_info object;
    /* Libraries that load CUDA themselves keep pointers under the functions' names. */
    bool is_data = found && dladdr1(found, &object, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
                   ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT;
    return is_our_code(found) || is_data ? NULL : found;
}

/* Looks in an object and those that it needs, and gives the handle back. */
static void *find_and_close(void *handle, const char *name, const char *version)
{
    void *found = handle ? find_in(handle, name, version) : NULL;
    if (handle)
        dlclose(handle);
    return found;
}

bool is_in_real_mpi(const void *function)
{
    int saved_errno = errno;
    fork_gate_enter();
    bool is_real = find_and_close(loader_object_at(function), "PMPI_Init", NULL);
    fork_gate_leave();
    dlerror();
    errno = saved_errno;
    return is_real;
}

/* For a caller that left by a tail call, or relies on what its own loader needs. Libraries ahead of
 * us are passed over, since their definitions lead back here. */
static void *find_in_any_scope(const char *name, const char *version)
{
    struct arena arena = {0};
    struct string_list libraries = process_names_loaded_libraries(&arena);
    Dl_info self = {0};
    void *best = NULL;
    int i = 0;
    dladdr(__ehdr_start, &self);
    while (i < libraries.count && strcmp(libraries.items[i], self.dli_fname) != 0)
        i++;
    for (bool is_final = false; !is_final && ++i < libraries.count;) {
        void *found =
            find_and_close(dlopen(libraries.items[i], RTLD_LAZY | RTLD_NOLOAD), name, version);
        is_final = found && (!strstr(name, "MPI_") || is_in_real_mpi(found));
        best = is_final || !best ? found : best;
    }
    arena_free(&arena);
    return best;
}

/* The loader's own order: the global scope, then what was opened together with the caller. */
void *next_definition(const char *name, const char *version, const void *caller)
{
    int saved_errno = errno;
    fork_gate_enter();
    void *found = find_in(RTLD_NEXT, name, version);
    if (!found && caller) {
        found = find_and_close(loader_object_at(caller), name, version);
        /* A library that is ahead of us and wraps the function would only find itself. */
        if (!found || find_in(RTLD_DEFAULT, name, version) == found)
            found = find_in_any_scope(name, version);
    }
    if (found)
        loader_object_at(found); /* never closed */
    fork_gate_leave();
    dlerror();
    errno = saved_errno;
    return found;
}

/* Where a function is not in the global scope, as under Python, each call site has its own. */
enum { CALL_SITES = 509, MOST_PROBES = 32 };
static struct call_site {
    const void *_Atomic caller;
    const void *wrapper;
    void *_Atomic real; /* set last */
} call_sites[CALL_SITES];

void *next_remembered(void *_Atomic *global, const char *name, const char *version,
                      const void *caller)
{
    struct call_site *site = NULL;
    for (int i = 0; i < MOST_PROBES && (!site || site->caller); i++) {
        site = &call_sites[((uintptr_t)caller + (uintptr_t)global + i) % CALL_SITES];
        if (site->real && site->caller == caller && site->wrapper == global)
            return site->real;
    }
    void *real = next_definition(name, version, NULL);
    if (real) {
        *global = real;
        return real;
    }
    real = next_definition(name, version, caller);
    if (real && atomic_compare_exchange_strong(&site->caller, &(const void *){NULL}, caller)) {
        site->wrapper = global;
        site->real = real;
    }
    return real;
}
