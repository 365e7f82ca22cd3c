#include "openmp.h"

#include "defaults.h"

#include <unistd.h>

bool openmp_has_fixed_places(void)
{
    const char *bind = environment_get("OMP_PROC_BIND");
    return bind ? !text_alike(bind, "false") : environment_get("OMP_PLACES") != NULL;
}

/* LLVM's and Intel's runtimes start at their first use, and then leave a mark with the process id.
 */
static bool llvm_has_started(struct arena *arena)
{
    const char *mark = arena_printf(arena, "__KMP_REGISTERED_LIB_%d", getpid());
    return environment_get(mark) ||
           access(arena_printf(arena, "/dev/shm/%s_%d", mark, getuid()), F_OK) == 0 ||
           access(arena_printf(arena, "/tmp/%s_%d", mark, getuid()), F_OK) == 0;
}

/* GCC's and NVIDIA's runtimes read the variables as they are loaded. */
static bool runtime_has_read_variables(struct decision *decision)
{
    const struct string_list *libraries = &decision->node.names.libraries;
    return decision->trigger != TRIGGER_RUN && (string_list_find(libraries, "libgomp* libnvomp*") ||
                                                (string_list_find(libraries, "libomp* libiomp*") &&
                                                 llvm_has_started(&decision->arena)));
}

void openmp_set_threads(struct decision *decision, struct env_changes *changes)
{
    struct arena *arena = &decision->arena;
    struct binding *binding = &decision->placement.binding;
    const struct settings *settings = &decision->node.config.settings;
    /* LLVM's runtime binds to OMP_PLACES even against OMP_PROC_BIND=false. */
    bool is_unwanted =
        default_is_users(&decision->inherited, DEFAULT_BIND) && !openmp_has_fixed_places();
    bool binds = binding->binds_threads && !is_unwanted && !environment_get("KMP_AFFINITY") &&
                 !environment_get("GOMP_CPU_AFFINITY");
    const char *values[] = {binding->threads ? arena_printf(arena, "%d", binding->threads) : NULL,
                            !binds                                            ? NULL
                            : settings->of[KEY_THREADS].word == THREADS_CORES ? "cores"
                                                                              : "threads",
                            binds ? "spread" : NULL};
    bool is_news = false;
    for (enum default_variable variable = DEFAULT_THREADS; variable <= DEFAULT_BIND; variable++)
        is_news |= values[variable - DEFAULT_THREADS] &&
                   !default_is_users(&decision->inherited, variable) &&
                   !text_same(values[variable - DEFAULT_THREADS],
                              environment_get(default_variable_name(variable)));
    if (is_news && runtime_has_read_variables(decision)) {
        diagnostics_warn(
            &decision->diagnostics, SCOPE_NODE, "openmp-threads",
            arena_printf(arena, "%s is skipped: the OpenMP runtime has read its variables already",
                         settings_cite(arena, settings, KEY_THREADS)),
            "start each rank with 'gpuaffinity run'");
        binding->threads = 0;
        return;
    }
    for (enum default_variable variable = DEFAULT_THREADS; variable <= DEFAULT_BIND; variable++)
        default_set(decision, changes, variable, values[variable - DEFAULT_THREADS]);
}
