#include "intervals.h"

#include <float.h>
#include <stdlib.h>

static int by_gpu_then_start(const void *a, const void *b)
{
    const struct interval *left = a, *right = b;
    return left->identity != right->identity ? (left->identity > right->identity ? 1 : -1)
           : left->from != right->from       ? (left->from > right->from ? 1 : -1)
                                             : (left->to < right->to) - (left->to > right->to);
}

struct intervals intervals_of(struct arena *arena, struct record_list ranks)
{
    struct intervals intervals = {0};
    for (size_t i = 0; i < ranks.count; i++) {
        const struct record *rank = ranks.items[i];
        const struct record_end *end = record_end_of(rank);
        for (int j = 0; j < (end ? end->use_count : rank->gpu_count); j++)
            ARENA_PUSH(
                arena, intervals.items, intervals.count,
                end ? (struct interval){end->uses[j].identity, end->time - end->seconds, end->time,
                                        rank, &end->uses[j]}
                    : (struct interval){rank->gpus[j].identity, -DBL_MAX, DBL_MAX, rank, NULL});
    }
    if (intervals.count)
        qsort(intervals.items, intervals.count, sizeof *intervals.items, by_gpu_then_start);
    return intervals;
}

struct intervals intervals_next_gpu(struct intervals *rest)
{
    struct intervals run = {rest->items, 0};
    while (run.count < rest->count && run.items[run.count].identity == run.items->identity)
        run.count++;
    *rest = (struct intervals){run.count ? rest->items + run.count : NULL, rest->count - run.count};
    return run;
}

struct extent intervals_extent(struct record_list ranks)
{
    struct extent extent = {DBL_MAX, -DBL_MAX};
    for (size_t i = 0; i < ranks.count; i++) {
        const struct record_end *end = record_end_of(ranks.items[i]);
        if (end && end->time - end->seconds < extent.from)
            extent.from = end->time - end->seconds;
        if (end && end->time > extent.to)
            extent.to = end->time;
    }
    return extent.from > extent.to ? (struct extent){0} : extent;
}
