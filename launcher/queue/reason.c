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
    case OBSTACLE_AUTO_CAP:
        *cause = KEY_MAX_PER_GPU;
        return arena_printf(arena, "a GPU with fewer than %d run%s, the limit that auto has now",
                            amount, amount == 1 ? "" : "s");
    case OBSTACLE_UNKNOWN_SIZE:
        *cause = KEY_GPU_MEMORY;
        return "a first run to show how much memory it needs";
    case OBSTACLE_ALLOCATION:
        return "a GPU on which no run is out of memory";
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
             waiter->line ? words_of(&arena, &waiter->line->head, &answer->cause)
                          : "another run to end, since its GPU is out of memory");
    arena_free(&arena);
}
