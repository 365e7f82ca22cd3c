/* The lists that settings take. Items are separated by commas or spaces, and GPUs by colons too. */
#ifndef GPUAFFINITY_LIST_H
#define GPUAFFINITY_LIST_H

#include "util/number_set.h"

enum { LIST_LIMIT = 65536 };

enum list_syntax {
    LIST_MAP,              /* none,0,1+2,3-5: an entry each; `none` is an entry with no items */
    LIST_DEVICES,          /* 0,2-3,GPU-5f0: numbers and names */
    LIST_RANKS,            /* 0,60-63,last:4 */
    LIST_NUMBERS_PER_RANK, /* 0-3,8:4-7: colons separate the entries */
    LIST_NAMES_PER_RANK,   /* mlx5_0,mlx5_1:mlx5_2 */
    LIST_ASSIGNMENTS,      /* A=1 B="two words": names of the form NAME=value, unquoted */
};

struct list_item {
    int number; /* valid if there is no name */
    const char *name;
};

struct list_entry {
    int first, count; /* a run of the list's items */
};

struct list {
    struct list_item *items;
    struct list_entry *entries;
    int item_count, entry_count;
    int last; /* the N of last:N */
};

/* Appends to `list`, which starts as {0}. Returns NULL, or what is wrong with the text. With a NULL
 * arena it only checks and counts, in time linear in the text however far its ranges reach. */
const char *list_parse(struct arena *arena, enum list_syntax syntax, const char *text,
                       struct list *list);

/* The numbers of one entry, as a settled set. */
struct number_set list_numbers(struct arena *arena, const struct list *list,
                               struct list_entry entry);

/* The length of the variable name that `text` starts with, which may be 0. */
size_t list_variable_length(const char *text);

#endif
