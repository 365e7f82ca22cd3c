/* libFuzzer target: any bytes as a config file, and then the settings on a node with four GPUs. */
#include "config/ini.h"
#include "placement/policy.h"

#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct diagnostics diagnostics = {0};
    struct settings settings = {0};
    struct process_names names = {.host = "gpu-a1.example.org",
                                  .programs = {(const char *[]){"solver"}, 1}};
    ini_read(&arena, (const char *)data, size, (struct origin){LAYER_USER, "fuzz", 0}, &names,
             &settings, &(struct string_list){0}, &diagnostics);

    struct gpu_set set = gpu_set_build(&arena, "3,2,1,0", NULL, false, &diagnostics);
    struct rank rank = RANK("fuzz", 2, 6, 8, 12);
    struct gpu_groups groups;
    if (gpu_groups_build(&arena, &groups, &settings, &set, &rank, SHARED_BY_ALL, &diagnostics)) {
        struct policy_choice choice = policy_apply(&arena, &groups, &rank, NULL);
        if (!choice.count != choice.is_cpu_only || groups.visible.count != groups.usable.count)
            abort();
    }
    const char *error =
        diagnostics_failed(&diagnostics) ? diagnostic_text(&arena, &diagnostics.error) : NULL;
    if (error && (strncmp(error, "fuzz:", strlen("fuzz:")) != 0 || strchr(error, '\n')))
        abort();
    diagnostics_free(&diagnostics);
    arena_free(&arena);
    return 0;
}
