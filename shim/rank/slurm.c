#include "slurm.h"

#include "config/list.h"
#include "util/environment.h"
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
