#include "record_list.h"

#include <stdint.h>
#include <stdlib.h>

const char *record_text_at(const struct record *record, size_t offset)
{
    return *(const char *const *)((const char *)record + offset);
}

static int by_texts(const void *a, const void *b, void *first)
{
    const struct record *left = *(const struct record *const *)a,
                        *right = *(const struct record *const *)b;
    size_t offsets[] = {*(size_t *)first, offsetof(struct record, host),
                        offsetof(struct record, job)};
    for (int i = 0; i < COUNT_OF(offsets); i++) {
        uintptr_t one = (uintptr_t)record_text_at(left, offsets[i]),
                  other = (uintptr_t)record_text_at(right, offsets[i]);
        if (one != other)
            return one > other ? 1 : -1;
    }
    return (left > right) - (left < right);
}

struct record_list record_list_by(struct arena *arena, struct records records, size_t offset)
{
    struct record_list list = {arena_alloc(arena, records.count, sizeof *list.items),
                               records.count};
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = &records.items[i];
    qsort_r(list.items, list.count, sizeof *list.items, by_texts, &offset);
    return list;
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
