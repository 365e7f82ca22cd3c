/* Records in another order than the one in which they lie. Equal texts must be the same pointer. */
#ifndef GPUAFFINITY_RECORD_LIST_H
#define GPUAFFINITY_RECORD_LIST_H

#include "record.h"
#include "util/arena.h"

struct record_list {
    const struct record **items;
    size_t count;
};

/* All of them, in runs by the text member at `offset`, within those by host, and within those by
 * job. */
struct record_list record_list_by(struct arena *arena, struct records records, size_t offset);
/* The run with the same text at `offset` that `rest` starts with, which then moves past it. */
struct record_list record_list_next(struct record_list *rest, size_t offset);
const char *record_text_at(const struct record *record, size_t offset);

#endif
