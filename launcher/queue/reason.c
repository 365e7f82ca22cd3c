#include "reason.h"

#include "common/figures.h"

#include <stdio.h>

static const char *fewer_than(struct arena *arena, int cap)
{
    return arena_printf(arena, "a GPU with fewer than %d process%s", cap, cap == 1 ? "" : "es");
}

static const char *words_of(struct arena *arena, const struct queue_head *head, enum key *cause)
{
    int amount = head->obstacle.amount;
    switch (head->obstacle.kind) {
    case OBSTACLE_BOOKINGS:
        return "earlier runs that are still loading";
    case OBSTACLE_OWN_CAP:
        if (amount != head->limits.cap)
            return "a GPU to itself, since they are in exclusive mode";
        *cause = KEY_MAX_PER_GPU;
        return fewer_than(arena, amount);
    case OBSTACLE_OTHERS_CAP:
        return arena_printf(arena, "%s, which is the limit of the runs that are there",
                            fewer_than(arena, amount));
    case OBSTACLE_MEMORY:
    case OBSTACLE_IDLE_POOL:
        *cause = KEY_GPU_MEMORY;
        return arena_printf(arena, "a GPU with %s of memory to spare",
                            figure_memory(arena, amount));
    case OBSTACLE_EXCLUSIVE:
        return "a GPU in exclusive mode that a process with no claim holds";
    default:
        return "its turn, after an earlier run";
    }
}

void reason_update(struct queue_caller *waiter)
{
    struct arena arena = {0};
    struct queue_answer *answer = &waiter->answer;
    answer->cause = KEY_COUNT;
    snprintf(answer->reason, sizeof answer->reason, "%s",
             words_of(&arena, &waiter->line->head, &answer->cause));
    arena_free(&arena);
}
