#include "string_list.h"

#include "text.h"

#include <string.h>

void string_list_add(struct arena *arena, struct string_list *list, const char *string)
{
    ARENA_PUSH(arena, list->items, list->count, string);
}

const char *string_list_find(const struct string_list *paths, const char *patterns)
{
    for (int i = 0; i < paths->count; i++)
        if (text_matches_any(patterns, text_file_name(paths->items[i])))
            return paths->items[i];
    return NULL;
}

struct string_list string_list_split(struct arena *arena, const char *text, const char *separators)
{
    struct string_list pieces = {0};
    for (char *rest = arena_strdup(arena, text); rest;) {
        const char *piece = strsep(&rest, separators);
        if (*piece)
            string_list_add(arena, &pieces, piece);
    }
    return pieces;
}
