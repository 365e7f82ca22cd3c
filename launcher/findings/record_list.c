#include "record_list.h"

#include <stdint.h>
#include <stdlib.h>

const char *record_text_at(const struct record *record, size_t offset)
{
    return *(const char *const *)((const char *)record + offset);
}

static int by_text(const void *a, const void *b, void *offset)
{
    const struct record *left = *(const struct record *const *)a,
                        *right = *(const struct record *const *)b;
    uintptr_t one = (uintptr_t)record_text_at(left, *(size_t *)offset),
              other = (uintptr_t)record_text_at(right, *(size_t *)offset);
    if (one != other)
        return one > other ? 1 : -1;
    return (left > right) - (left < right);
}

struct record_list record_list_by(struct arena *arena, struct records records, size_t offset)
{
    struct record_list list = {arena_alloc(arena, records.count, sizeof *list.items),
                               records.count};
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = &records.items[i];
    qsort_r(list.items, list.count, sizeof *list.items, by_text, &offset);
    return list;
}

struct record_list record_list_by_host_if_ended(struct arena *arena, struct records records)
{
    for (size_t i = 0; i < records.count; i++)
        if (records.items[i].facts & FACT_ENDED)
            return record_list_by(arena, records, offsetof(struct record, host));
    return (struct record_list){0};
}

struct record_list record_list_next(struct record_list *rest, size_t offset)
{
    struct record_list run = {rest->items, 0};
    while (run.count < rest->count &&
           record_text_at(run.items[run.count], offset) == record_text_at(run.items[0], offset))
        run.count++;
    rest->items += run.count;
    rest->count -= run.count;
    return run;
}
