#include "gpu_usage.h"

#include "util/file.h"

static const struct gpu *expected_gpu(const struct node *node, const struct placement *placement,
                                      int device)
{
    static const struct gpu unknown = {.index = UNKNOWN};
    if (placement_gpu_at(placement, device))
        return placement_gpu_at(placement, device);
    return !placement->shown.count && device < node->set.granted.count
               ? &node->set.granted.items[device]
               : &unknown;
}

const struct gpu *gpu_usage_identify(struct arena *arena, const struct node *node,
                                     const struct placement *placement, int device,
                                     struct diagnostics *diagnostics)
{
    const struct gpu *expected = expected_gpu(node, placement, device), *listed = NULL;
    if (expected->is_instance) /* cuDeviceGetUuid would name the whole GPU */
        return expected;
    struct gpu *gpu = arena_alloc(arena, 1, sizeof *gpu);
    *gpu = driver_describe(arena, &node->driver, device, diagnostics);
    if (!gpu->uuid)
        return expected;
    if (gpu_list_find_uuid(&node->set.node, gpu->uuid, &listed))
        return listed;
    gpu->index = expected->index; /* without NVML, an inherited number is all there is to go by */
    return gpu;
}

struct gpu_group gpu_usage_confirm(struct arena *arena, const struct node *node,
                                   const struct placement *placement,
                                   struct diagnostics *diagnostics)
{
    struct gpu_group group = {0};
    for (int i = 0; i < placement->group.count; i++)
        gpu_group_add(
            arena, &group,
            gpu_usage_identify(arena, node, placement, placement->ordinals[i], diagnostics));
    return group;
}

static const struct gpu *copy_of(struct arena *arena, const struct gpu *gpu)
{
    struct gpu *copy = arena_alloc(arena, 1, sizeof *copy);
    *copy = *gpu;
    copy->uuid = arena_strdup(arena, gpu->uuid);
    copy->pci = arena_strdup(arena, gpu->pci);
    copy->name = arena_strdup(arena, gpu->name);
    return copy;
}

void gpu_usage_set_confirmed(struct gpu_usage *usage, struct gpu_group confirmed)
{
    for (int i = usage->confirmed.count; i < confirmed.count; i++)
        gpu_group_add(&usage->arena, &usage->confirmed, copy_of(&usage->arena, confirmed.gpus[i]));
}

/* Into new arrays, since `named` may share the old. */
static void add_all_but(struct gpu_usage *usage, int device, struct device_list list)
{
    for (int i = 0; i < usage->used.count; i++) {
        if (usage->used.devices[i] == device)
            continue;
        gpu_group_add(&usage->arena, &list.group, usage->used.group.gpus[i]);
        ARENA_PUSH(&usage->arena, list.devices, list.count, usage->used.devices[i]);
    }
    usage->used = list;
}

void gpu_usage_remove(struct gpu_usage *usage, int device)
{
    add_all_but(usage, device, (struct device_list){0});
}

bool gpu_usage_add(struct gpu_usage *usage, const struct gpu *gpu, int device, bool is_renumbered)
{
    struct device_list latest = {0};
    gpu_group_add(&usage->arena, &latest.group, copy_of(&usage->arena, gpu));
    ARENA_PUSH(&usage->arena, latest.devices, latest.count, device);
    add_all_but(usage, device, latest);
    for (int i = 0; i < usage->named.count; i++)
        if (is_renumbered ? gpu->uuid && text_same(gpu->uuid, usage->named.group.gpus[i]->uuid)
                          : usage->named.devices[i] == device)
            return false;
    return true;
}

struct gpu_group gpu_usage_name(struct gpu_usage *usage, const struct placement *placement)
{
    usage->has_left = false;
    for (int i = 0; i < usage->used.count; i++)
        usage->has_left |= !placement_owns(placement, usage->used.devices[i]);
    /* A program's own list may hold more than it uses. */
    usage->named =
        usage->has_left || (placement->method == METHOD_NONE && usage->used.count)
            ? usage->used
            : (struct device_list){usage->confirmed.count ? usage->confirmed : placement->group,
                                   placement->ordinals, placement->group.count};
    return usage->named.group;
}

/* From the topology if it is loaded, else from the kernel. Empty if neither knows. */
static struct number_set near_cpus(struct arena *arena, const struct node *node,
                                   const struct gpu *gpu)
{
    if (node->topology) {
        struct span span = topology_span(node->topology, (struct gpu_group){&gpu, 1});
        struct number_set cores = {0};
        for (int i = 0; i < span.count; i++)
            number_set_add(arena, &cores, span.first + i);
        return topology_cpus_of(arena, node->topology, &cores);
    }
    enum { LONGEST_LIST = 4096 };
    struct text text = text_new(arena);
    struct list list = {0};
    if (!gpu->pci ||
        file_read(arena_printf(arena, "/sys/bus/pci/devices/%s/local_cpulist", gpu->pci),
                  LONGEST_LIST, &text) ||
        list_parse(arena, LIST_NUMBERS_PER_RANK, text.data, &list))
        return (struct number_set){0};
    return list_numbers(arena, &list, list.entries[0]);
}

void gpu_usage_add_notes(struct arena *arena, const struct gpu_usage *usage,
                         const struct report *report, bool has_left_mpi, int moved_to,
                         struct diagnostics *diagnostics)
{
    const struct placement *placement = report->placement;
    if (usage->has_left && placement->group.count)
        diagnostics_note(
            diagnostics, has_left_mpi ? "moved" : "own-choice",
            arena_printf(arena, "%s, in place of %s",
                         moved_to > 0 && usage->used.count && usage->used.devices[0] == moved_to &&
                                 !placement_owns(placement, moved_to)
                             ? "this GPU was left empty by a rank that stayed on device 0"
                             : "the program picked this GPU itself",
                         gpu_label(arena, placement->group.gpus[0])),
            NULL);
    for (int i = 0; i < diagnostics->count; i++)
        if (text_same(diagnostics->items[i].code, "far"))
            return;
    if (!report->gpus.count || (report->node->locality.topology && !usage->has_left))
        return;
    struct number_set near = near_cpus(arena, report->node, report->gpus.gpus[0]);
    for (int i = 0; i < report->affinity.count; i++)
        if (!near.count || number_set_contains(&near, report->affinity.items[i]))
            return;
    diagnostics_note(diagnostics, "far",
                     arena_printf(arena, "runs far from %s, whose CPUs are %s",
                                  gpu_label(arena, report->gpus.gpus[0]),
                                  number_set_format(arena, &near)),
                     "set cpus = near");
}
