#include "gpu.h"

#include "util/text.h"

#include <stdlib.h>
#include <string.h>

const char *gpu_pci_address(struct arena *arena, const char *text)
{
    static const char separators[] = "::.";
    unsigned long part[sizeof separators];
    for (size_t i = 0; i < sizeof separators; i++) {
        char *end = NULL;
        part[i] = strtoul(text, &end, 16);
        if (end == text || *end != separators[i])
            return NULL;
        text = end + 1;
    }
    return arena_printf(arena, "%04lx:%02lx:%02lx.%lx", part[0], part[1], part[2], part[3]);
}

int gpu_list_find_uuid(const struct gpu_list *gpus, const char *prefix, const struct gpu **found)
{
    int matches = 0;
    for (int i = 0; i < gpus->count; i++) {
        if (text_starts_alike(gpu_identity(&gpus->items[i]), prefix, strlen(prefix))) {
            *found = &gpus->items[i];
            matches++;
        }
    }
    return matches;
}

const char *gpu_identity(const struct gpu *gpu)
{
    return gpu->uuid ? gpu->uuid : gpu->entry ? gpu->entry : "";
}

const char *gpu_label(struct arena *arena, const struct gpu *gpu)
{
    if (gpu->is_instance || gpu->index < 0)
        return gpu_identity(gpu);
    return arena_printf(arena, "GPU %d", gpu->index);
}

bool gpu_group_holds(struct gpu_group group, const struct gpu *gpu)
{
    for (int i = 0; i < group.count; i++)
        if (group.gpus[i] == gpu)
            return true;
    return false;
}

void gpu_group_add(struct arena *arena, struct gpu_group *group, const struct gpu *gpu)
{
    ARENA_PUSH(arena, group->gpus, group->count, gpu);
}

const char *gpu_group_list(struct arena *arena, struct gpu_group group)
{
    struct text list = text_new(arena);
    for (int i = 0; i < group.count; i++)
        text_join(&list, ",", group.gpus[i]->entry);
    return list.data;
}
