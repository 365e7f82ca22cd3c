#include "notes.h"

#include <string.h>

void notes_add(struct notes *notes, enum note_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vprintf(notes->arena, format, arguments);
    va_end(arguments);
    for (int i = 0; i < notes->count; i++)
        if (strcmp(notes->items[i].text, text) == 0)
            return;
    ARENA_PUSH(notes->arena, notes->items, notes->count, (struct note){kind, text, false});
}

bool notes_fail(struct notes *notes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!notes->error)
        notes->error = arena_vprintf(notes->arena, format, arguments);
    va_end(arguments);
    return false;
}

void notes_merge(struct notes *notes, const struct notes *from)
{
    for (int i = 0; i < from->count; i++)
        notes_add(notes, from->items[i].kind, "%s", from->items[i].text);
    if (from->error)
        notes_fail(notes, "%s", from->error);
}
