#include "ensemble_list.h"

#include "config/config.h"
#include "gpu/gpu_set.h"
#include "mps/daemon.h"
#include "util/text.h"

#include <string.h>

bool ensemble_is_around(void)
{
    const char *mark = environment_get(ENSEMBLE_VARIABLE),
               *directory = mark ? strchr(mark, ':') : NULL;
    return directory && text_same(directory + 1, mps_directory());
}

void ensemble_keep_list(struct env_changes *changes)
{
    struct arena *arena = changes->arena;
    const char *list = environment_get(VISIBLE_VARIABLE);
    if (!list || !text_is_digit(*text_skip_spaces(list)) || !ensemble_is_around())
        return;

    struct diagnostics ignored = {0};
    struct gpu_list node = {0}, named = {0};
    if (nvml_list(arena, &node, 0, &ignored) == NVML_LISTED)
        named = gpu_set_build(arena, list, &node, false, &ignored).granted;
    diagnostics_free(&ignored);

    struct text uuids = text_new(arena);
    bool is_served = named.count;
    for (int i = 0; i < named.count; i++) {
        is_served &= strstr(environment_get(ENSEMBLE_VARIABLE), named.items[i].uuid) != NULL;
        text_join(&uuids, ",", named.items[i].uuid);
    }
    env_changes_set(changes, is_served ? VISIBLE_VARIABLE : MPS_PIPE_VARIABLE,
                    is_served ? uuids.data : NULL);
}
