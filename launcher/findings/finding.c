#include "finding.h"

#include <string.h>

const struct finding_row finding_table[FINDING_COUNT] = {
    [FOUND_FAILED] = {"failed", "a rank was killed or exited with an error"},
    [FOUND_UNEVEN] = {"uneven", "a GPU was under half as busy as the launch's busiest"},
    [FOUND_BARELY_USED] = {"barely-used", "the GPUs were under 10% busy"},
    [FOUND_IDLE_GPUS] = {"idle-gpus", "ranks share a GPU while another is idle"},
    [FOUND_HIDDEN_GPUS] = {"hidden-gpus",
                           "ranks share a GPU while the job's list hides an idle one"},
    [FOUND_UNUSED_GPUS] = {"unused-gpus", "the job held GPUs that no rank used"},
    [FOUND_ROOM_LEFT] = {"room-left",
                         "a GPU had one process, with most SMs idle and memory for another"},
    [FOUND_MOVED] = {"moved", "a rank left the GPU that it was given"},
    [FOUND_STRAY_CONTEXT] = {"stray-context",
                             "a rank holds a context on the first GPU as well as its own"},
    [FOUND_NO_CONTEXT] = {"no-context", "MPI started before a rank had its CUDA context"},
    [FOUND_SHARED_WITHOUT_MPS] = {"shared-without-mps", "ranks take turns on a GPU, with no MPS"},
    [FOUND_BUSY_GPU] = {"busy-gpu", "another process is using a rank's GPU"},
    [FOUND_SHARED_CORES] = {"shared-cores", "ranks are bound to fewer cores than they are"},
    [FOUND_CROWDED_THREADS] = {"crowded-threads",
                               "OMP_NUM_THREADS asks for more threads than a rank has cores"},
    [FOUND_FAR] = {"far", "a rank runs far from its GPU"},
    [FOUND_MISSING_RANKS] =
        {"missing-ranks",
         "some ranks never reported, as when the library does not reach their node"},
    [FOUND_WRONG_BYTES] = {"wrong-bytes", "a copy arrived with other bytes than were sent"},
    [FOUND_RANK_FAILED] = {"rank-failed", "a rank hung, died or was refused by CUDA"},
    [FOUND_WRONG_GPU] = {"wrong-gpu", "a rank's context is not on the GPU that was meant"},
    [FOUND_NO_IPC] = {"no-ipc",
                      "a rank cannot open another's GPU memory, which MPI's fast path needs"},
    [FOUND_SLOW_LINK] = {"slow-link", "a copy ran at under half of the node's median for its kind"},
};

static int by_text(const char *a, const char *b)
{
    return a == b ? 0 : !a || !b ? !a - !b : strcmp(a, b);
}

int found_compare(const struct found *a, const struct found *b)
{
    int order = (int)a->finding - (int)b->finding;
    order = order ? order : by_text(a->rank->program, b->rank->program);
    order = order ? order : by_text(a->cure.settings, b->cure.settings);
    return order ? order : by_text(a->cure.advice, b->cure.advice);
}

int findings_add(struct arena *arena, struct findings *findings, struct found found)
{
    int position = 0;
    while (position < findings->count && found_compare(&findings->items[position], &found) < 0)
        position++;
    if (position < findings->count && found_compare(&findings->items[position], &found) == 0)
        return position;
    ARENA_PUSH(arena, findings->items, findings->count, found);
    memmove(findings->items + position + 1, findings->items + position,
            (findings->count - 1 - position) * sizeof found);
    findings->items[position] = found;
    return position;
}
