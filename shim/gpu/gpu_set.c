#include "gpu_set.h"

#include "util/environment.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>

/* Far more than any node has; it bounds the time spent on a list that NVML cannot check. */
enum { LONGEST_LIST = 1024 };

static void add(struct arena *arena, struct gpu_set *set, struct gpu gpu, const char *entry)
{
    gpu.entry = entry;
    gpu.device = set->device_count++;
    set->needs_new_list |= gpu.is_lost;
    if (gpu.compute_mode != COMPUTE_PROHIBITED && !gpu.is_lost)
        ARENA_PUSH(arena, set->granted.items, set->granted.count, gpu);
}

static void add_whole_node(struct arena *arena, struct gpu_set *set)
{
    /* Numbers do not reach MIG instances, an MPS daemon numbers GPUs in its own way, and the driver
     * may or may not count a lost GPU. */
    bool by_uuid = set->under_mps;
    for (int i = 0; i < set->node.count; i++)
        by_uuid |= set->node.items[i].in_mig_mode || set->node.items[i].is_lost;
    set->needs_new_list = by_uuid;
    for (int i = 0; i < set->node.count; i++) {
        struct gpu gpu = set->node.items[i];
        if (!gpu.in_mig_mode)
            add(arena, set, gpu,
                by_uuid && gpu.uuid ? gpu.uuid
                                    : arena_printf(arena, "%d", gpu.index + gpu.number_shift));
    }
}

/* Like the driver, this reads "1gpu" as 1. */
static bool find_number(const struct gpu_set *set, const char *entry, struct gpu *gpu)
{
    if (!text_take_number(&entry, &gpu->index))
        return false;
    for (int i = 0; i < set->node.count; i++) {
        if (set->node.items[i].index + set->node.items[i].number_shift == gpu->index) {
            *gpu = set->node.items[i];
            return true;
        }
    }
    return !set->node_is_known;
}

static bool find_uuid(struct arena *arena, const struct gpu_set *set, const char *entry,
                      struct gpu *gpu)
{
    enum { WHOLE_UUID = 40 };
    const char *prefix = arena_strndup(arena, entry, strcspn(entry, " \t"));
    const struct gpu *found = NULL;
    gpu->is_instance = text_starts_alike(prefix, "MIG-", 4);
    if (!gpu->is_instance && !text_starts_alike(prefix, "GPU-", 4))
        return false;
    if (gpu_list_find_uuid(&set->node, prefix, &found) == 1)
        *gpu = *found;
    else if (set->node_is_known && !gpu->is_instance) /* instances have older names too */
        return false;
    else if (strlen(prefix) >= WHOLE_UUID)
        gpu->uuid = prefix;
    return true;
}

static bool is_listed(const struct gpu_set *set, const struct gpu *gpu, const char *entry)
{
    for (int i = 0; i < set->granted.count; i++) {
        const struct gpu *other = &set->granted.items[i];
        if (gpu->index >= 0 && !gpu->is_instance
                ? gpu->index == other->index
                : text_alike(gpu->uuid ? gpu->uuid : entry, gpu_identity(other)))
            return true;
    }
    return false;
}

static void add_inherited(struct arena *arena, struct gpu_set *set, const char *inherited,
                          struct diagnostics *diagnostics)
{
    bool by_number = text_is_digit(*text_skip_spaces(inherited));
    char *rest = arena_strndup(arena, inherited, strlen(inherited));
    for (int read = 0; rest && read < LONGEST_LIST; read++) {
        const char *entry = strsep(&rest, ",");
        struct gpu gpu = {.index = -1};
        if (by_number ? !find_number(set, text_skip_spaces(entry), &gpu)
                      : !find_uuid(arena, set, text_skip_spaces(entry), &gpu))
            return;
        if (is_listed(set, &gpu, entry)) {
            diagnostics_warn(
                diagnostics, SCOPE_NODE, "repeated-gpu",
                arena_printf(
                    arena,
                    VISIBLE_VARIABLE
                    " is %s, and CUDA refuses a list that repeats a GPU, so the repeat is ignored",
                    text_quote(arena, inherited)),
                "name each GPU once");
            set->needs_new_list = true;
        } else if (!gpu.in_mig_mode) {
            add(arena, set, gpu, entry);
        } else {
            set->needs_new_list = true;
            for (int i = 0; i < set->node.count; i++)
                if (set->node.items[i].is_instance && set->node.items[i].index == gpu.index)
                    add(arena, set, set->node.items[i], set->node.items[i].uuid);
        }
    }
}

struct gpu_set gpu_set_build(struct arena *arena, const char *inherited,
                             const struct gpu_list *node, bool under_mps,
                             struct diagnostics *diagnostics)
{
    struct gpu_set set = {.source = inherited ? SET_INHERITED
                                    : node    ? SET_NODE
                                              : SET_DRIVER,
                          .node = node ? *node : (struct gpu_list){0},
                          .node_is_known = node != NULL,
                          .under_mps = under_mps};
    if (inherited)
        add_inherited(arena, &set, inherited, diagnostics);
    else
        add_whole_node(arena, &set);
    return set;
}

struct gpu_set gpu_set_discover(struct arena *arena, const char *inherited,
                                const struct driver *driver, unsigned nvml_extras, bool under_mps,
                                struct diagnostics *diagnostics)
{
    if (driver->state == DRIVER_ABSENT || driver->state == DRIVER_STUB)
        return (struct gpu_set){.source = SET_NO_DRIVER};
    struct gpu_list node = {0};
    enum nvml_answer answer = nvml_list(arena, &node, nvml_extras, diagnostics);
    /* A list that reached a node without GPUs means nothing, so the driver gets the last word. */
    struct gpu_set set =
        gpu_set_build(arena, answer == NVML_NO_DRIVER ? NULL : inherited,
                      answer == NVML_LISTED ? &node : NULL, under_mps, diagnostics);
    enum { CUDA_OF_DRIVER_570 = 12080 };
    int version = 0;
    DRIVER_CALL(driver, cuDriverGetVersion, &version);
    set.cuda_version = version;
    set.sees_one_instance = version < CUDA_OF_DRIVER_570;
    return set;
}

bool gpu_set_has_unknown_order(const struct gpu_set *set)
{
    bool has_unlike = false;
    for (const struct gpu *gpu = set->node.items; gpu < set->node.items + set->node.count; gpu++) {
        if (gpu->in_mig_mode || gpu->is_lost)
            return false; /* which go by their UUIDs */
        has_unlike |= !text_same(gpu->name, set->node.items->name);
    }
    return has_unlike && !set->is_renumbered && !set->under_mps &&
           !text_same(environment_get("CUDA_DEVICE_ORDER"), "PCI_BUS_ID");
}

static int by_device(const void *a, const void *b)
{
    return ((const struct gpu *)a)->device - ((const struct gpu *)b)->device;
}

void gpu_set_renumber(struct arena *arena, struct gpu_set *set, const char *inherited,
                      const struct string_list *uuids, bool follows_driver)
{
    if (uuids->count != set->node.count)
        return;
    for (struct gpu *gpu = set->node.items; gpu < set->node.items + set->node.count; gpu++)
        for (int number = 0; number < uuids->count; number++)
            if (text_same(gpu->uuid, uuids->items[number]))
                gpu->number_shift = number - gpu->index;
    struct diagnostics repeated = {0};
    set->granted = gpu_set_build(arena, inherited, &set->node, false, &repeated).granted;
    set->is_renumbered = true;
    diagnostics_free(&repeated);
    for (int i = 0; !inherited && i < set->granted.count; i++)
        set->granted.items[i].device += set->granted.items[i].number_shift;
    if (follows_driver && set->granted.count)
        qsort(set->granted.items, set->granted.count, sizeof *set->granted.items, by_device);
}

void gpu_set_ask_driver(struct arena *arena, struct gpu_set *set, const struct driver *driver,
                        struct diagnostics *diagnostics)
{
    struct gpu_list seen = driver_list(arena, driver, diagnostics);
    set->source = SET_DRIVER;
    set->granted = (struct gpu_list){0};
    set->device_count = 0;
    for (int i = 0; i < seen.count; i++) {
        const struct gpu *known = NULL;
        if (seen.items[i].uuid)
            gpu_list_find_uuid(&set->node, seen.items[i].uuid, &known);
        add(arena, set, known ? *known : seen.items[i], seen.items[i].entry);
    }
    if (!set->node_is_known)
        set->node = seen;
}

void gpu_set_keep_served(struct arena *arena, struct gpu_set *set, const struct string_list *uuids,
                         const char *entries)
{
    struct string_list names = string_list_split(arena, entries, ",");
    set->granted = (struct gpu_list){0};
    set->device_count = 0;
    set->needs_new_list = set->source == SET_INHERITED && !entries;
    for (int i = 0; i < uuids->count; i++) {
        const struct gpu *known = &(struct gpu){.index = -1, .uuid = uuids->items[i]};
        gpu_list_find_uuid(&set->node, uuids->items[i], &known);
        add(arena, set, *known, i < names.count ? names.items[i] : uuids->items[i]);
    }
    if (set->source != SET_INHERITED)
        set->source = set->granted.count == 1 && set->node.count != 1 ? SET_INHERITED : SET_NODE;
}

bool gpu_set_can_show(const struct gpu_set *set, struct gpu_group group)
{
    for (int i = 0; group.count > 1 && i < group.count; i++) {
        const struct gpu *gpu = group.gpus[i];
        if (gpu->is_instance ? set->sees_one_instance || !group.gpus[0]->is_instance
                             : group.gpus[0]->is_instance)
            return false;
        for (int j = 0; gpu->gpu_instance && j < i; j++)
            if (group.gpus[j]->index == gpu->index &&
                group.gpus[j]->gpu_instance == gpu->gpu_instance)
                return false;
    }
    return true;
}

const char *gpu_set_why_empty(const struct gpu_set *set, const struct driver *driver)
{
    if (set->source == SET_NO_DRIVER)
        return driver->state == DRIVER_STUB ? "libcuda.so.1 is the Toolkit's stub and not a driver"
                                            : "there is no NVIDIA driver (libcuda.so.1)";
    if (set->device_count)
        return "every GPU is lost or in prohibited compute mode";
    if (set->source == SET_INHERITED && (set->node.count || !set->node_is_known))
        return VISIBLE_VARIABLE " names no GPU of this node";
    return set->node.count ? "the GPUs are in MIG mode and have no instances"
                           : "the NVIDIA driver finds no GPU";
}
