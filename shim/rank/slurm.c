#include "slurm.h"

#include "config/list.h"
#include "util/environment.h"
#include "util/string_list.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>

/* Ids above this, or negative ones, name the batch, interactive and extern steps. */
#define LAST_REAL_STEP 0xfffffff0LL

static void warn(struct arena *arena, struct diagnostics *diagnostics, const char *variable)
{
    diagnostics_warn(diagnostics, SCOPE_RANK, "bad-rank-variable",
                     arena_printf(arena, "%s is %s, which is not how Slurm writes it", variable,
                                  text_quote(arena, getenv(variable))),
                     "unset it, or mend the script that sets it");
}

enum slurm_step slurm_step(struct arena *arena, struct diagnostics *diagnostics)
{
    const char *text = environment_get("SLURM_STEP_ID");
    if (!text)
        return SLURM_NO_STEP;
    char *end = NULL;
    long long step = strtoll(text, &end, 10);
    if (end == text || *text_skip_spaces(end)) {
        warn(arena, diagnostics, "SLURM_STEP_ID");
        return SLURM_STEP_UNREADABLE;
    }
    return step >= 0 && step <= LAST_REAL_STEP ? SLURM_STEP : SLURM_NO_STEP;
}

/* In "2(x3),1", nodes 0 to 2 have two tasks and node 3 has one. */
static int tasks_on_node(const char *counts, int node)
{
    for (;;) {
        int tasks = 0, repeats = 1;
        if (!text_take_number(&counts, &tasks) || tasks < 1 || tasks > LIST_LIMIT)
            return -1;
        if (strncmp(counts, "(x", 2) == 0) {
            counts += 2;
            if (!text_take_number(&counts, &repeats) || *counts++ != ')')
                return -1;
        }
        if (*counts && *counts != ',')
            return -1;
        if (node < repeats)
            return tasks;
        if (!*counts++)
            return -1;
        node -= repeats;
    }
}

int slurm_local_size(struct arena *arena, struct diagnostics *diagnostics)
{
    const char *ranks = environment_get("SLURM_GTIDS");
    struct list list = {0};
    if (ranks && !list_parse(NULL, LIST_RANKS, ranks, &list) && list.item_count)
        return list.item_count;
    if (ranks)
        warn(arena, diagnostics, "SLURM_GTIDS");

    const char *counts = environment_get("SLURM_STEP_TASKS_PER_NODE");
    const char *node_text = environment_get("SLURM_NODEID");
    int node = 0;
    if (!counts || !node_text)
        return -1;
    if (!text_to_number(node_text, &node)) {
        warn(arena, diagnostics, "SLURM_NODEID");
        return -1;
    }
    int tasks = tasks_on_node(counts, node);
    if (tasks < 0)
        warn(arena, diagnostics, "SLURM_STEP_TASKS_PER_NODE");
    return tasks;
}

/* The GPUs' part of a variable such as "gres/gpu:verbose,closest+gres/nic:none", or NULL. */
static const char *gpu_part(struct arena *arena, const char *variable)
{
    const char *text = environment_get(variable), *part = text ? strstr(text, "gpu") : NULL;
    if (!part || !part[strlen("gpu")])
        return NULL;
    part += strlen("gpu:");
    return arena_strndup(arena, part, strcspn(part, "+"));
}

/* "mask_gpu:0x3*2,0xc" gives the tasks these masks in turn, the first twice. */
static bool shares_a_mask(struct arena *arena, const char *masks, int local, int local_size)
{
    struct string_list items = string_list_split(arena, masks, ",");
    unsigned long long *turns = NULL;
    int count = 0;
    for (int i = 0; i < items.count; i++) {
        char *end = NULL;
        unsigned long long mask = strtoull(items.items[i], &end, 16);
        for (long repeats = *end == '*' ? strtol(end + 1, NULL, 10) : 1;
             repeats > 0 && count < LIST_LIMIT; repeats--)
            ARENA_PUSH(arena, turns, count, mask);
    }
    for (int peer = 0; count && peer < local_size; peer++)
        if (peer != local && turns[peer % count] & turns[local % count])
            return true;
    return false;
}

enum slurm_binding slurm_gpu_binding(struct arena *arena, int local, int local_size, int gpu_count)
{
    const char *binding = gpu_part(arena, "SLURM_TRES_BIND");
    binding = binding ? binding : gpu_part(arena, "SLURMD_TRES_BIND"); /* as in Slurm 22.05 */
    binding = binding ? binding : environment_get("SLURM_GPU_BIND");
    if (binding && strstr(binding, "none"))
        return SLURM_UNBOUND;
    const char *masks = binding ? strstr(binding, "mask") : NULL; /* "mask:" or "mask_gpu:" */
    if (masks && strchr(masks, ':'))
        return shares_a_mask(arena, strchr(masks, ':') + 1, local, local_size) ? SLURM_BOUND_SHARED
                                                                               : SLURM_BOUND_APART;
    if (binding && !strstr(binding, "per_task"))
        return SLURM_BOUND;

    const char *request = binding ? binding : gpu_part(arena, "SLURM_TRES_PER_TASK");
    request = request ? request : environment_get("SLURM_GPUS_PER_TASK");
    if (!request)
        return SLURM_UNBOUND;
    /* The count comes last, after any type of GPU. Slurm before 21.08 granted it
     * without binding. */
    const char *count = request + strcspn(request, binding ? "" : ",");
    while (count > request && text_is_digit(count[-1]))
        count--;
    return strtol(count, NULL, 10) >= gpu_count ? SLURM_BOUND_APART : SLURM_UNBOUND;
}
