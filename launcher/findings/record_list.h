/* Records in another order than the one in which they lie. Equal texts must be the same pointer. */
#ifndef GPUAFFINITY_RECORD_LIST_H
#define GPUAFFINITY_RECORD_LIST_H

#include "record.h"
#include "util/arena.h"

struct record_list {
    const struct record **items;
    size_t count;
};

/* All of them, in runs by the text member at `offset`. */
struct record_list record_list_by(struct arena *arena, struct records records, size_t offset);
/* The same by host, or none at all if none has an `end` line. */
struct record_list record_list_by_host_if_ended(struct arena *arena, struct records records);
/* The run with the same text at `offset` that `rest` starts with, which then moves past it. */
struct record_list record_list_next(struct record_list *rest, size_t offset);
const char *record_text_at(const struct record *record, size_t offset);

#endif
