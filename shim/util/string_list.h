/* A growing list of strings, which it points to and does not copy. */
#ifndef GPUAFFINITY_STRING_LIST_H
#define GPUAFFINITY_STRING_LIST_H

#include "arena.h"

#include <stdbool.h>

/* Starts as {0}. */
struct string_list {
    const char **items;
    int count;
};

void string_list_add(struct arena *arena, struct string_list *list, const char *string);

/* The first path whose file name matches one of the space-separated shell patterns, or NULL. */
const char *string_list_find(const struct string_list *paths, const char *patterns);

/* The pieces of `text` between any of the `separators`, without empty ones. NULL has none. */
struct string_list string_list_split(struct arena *arena, const char *text, const char *separators);

#endif
