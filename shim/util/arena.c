#include "arena.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct arena_block {
    struct arena_block *next;
    max_align_t data[];
};

static void (*_Atomic on_exhaustion)(int status);

void arena_on_exhaustion(void (*end_process)(int status))
{
    on_exhaustion = end_process;
}

_Noreturn void arena_run_out(void)
{
    static const char message[] = "gpuaffinity: out of memory; raise the job's memory limit\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    if (on_exhaustion)
        on_exhaustion(STATUS_MISTAKE);
    _exit(STATUS_MISTAKE);
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    struct arena_block *block = NULL;
    if (count <= SIZE_MAX / 2 / size)
        block = calloc(1, sizeof *block + count * size);
    if (!block)
        arena_run_out();
    block->next = arena->blocks;
    arena->blocks = block;
    return block->data;
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it needs no field of its own. */
    if (count & (count - 1))
        return items;
    void *larger = arena_alloc(arena, count ? 2 * count : 1, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    length = strnlen(text, length);
    return memcpy(arena_alloc(arena, length + 1, 1), text, length);
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return text ? arena_strndup(arena, text, strlen(text)) : NULL;
}

char *arena_vprintf(struct arena *arena, const char *format, va_list arguments)
{
    char brief[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(brief, sizeof brief, format, arguments);
    char *text = arena_alloc(arena, length < 0 ? 1 : (size_t)length + 1, 1);
    if (length >= (int)sizeof brief)
        vsnprintf(text, (size_t)length + 1, format, again);
    else if (length > 0)
        memcpy(text, brief, length);
    va_end(again);
    return text;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
}
