#include "slurm.h"

#include "environment.h"
#include "list.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>

/* Ids above this, or negative ones, name the batch, interactive and extern steps. */
#define LAST_REAL_STEP 0xfffffff0LL

static void warn(struct notes *notes, const char *variable)
{
    notes_add(
        notes, NOTE_RANK,
        "%s is %s, which is not how Slurm writes it; unset it, or mend the script that sets it",
        variable, text_quote(notes->arena, getenv(variable)));
}

enum slurm_step slurm_step(struct notes *notes)
{
    const char *text = environment_get("SLURM_STEP_ID");
    if (!text)
        return SLURM_NO_STEP;
    char *end = NULL;
    long long step = strtoll(text, &end, 10);
    if (end == text || *text_skip_spaces(end)) {
        warn(notes, "SLURM_STEP_ID");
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

int slurm_local_size(struct notes *notes)
{
    const char *ranks = environment_get("SLURM_GTIDS");
    struct list list = {0};
    if (ranks && !list_parse(NULL, LIST_RANKS, ranks, &list) && list.item_count)
        return list.item_count;
    if (ranks)
        warn(notes, "SLURM_GTIDS");

    const char *counts = environment_get("SLURM_STEP_TASKS_PER_NODE");
    const char *node_text = environment_get("SLURM_NODEID");
    int node = 0;
    if (!counts || !node_text)
        return -1;
    if (!text_to_number(node_text, &node)) {
        warn(notes, "SLURM_NODEID");
        return -1;
    }
    int tasks = tasks_on_node(counts, node);
    if (tasks < 0)
        warn(notes, "SLURM_STEP_TASKS_PER_NODE");
    return tasks;
}
