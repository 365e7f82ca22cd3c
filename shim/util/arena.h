/* Memory that is freed all at once. Allocations are zeroed and never return NULL: a process that
 * cannot get a few kilobytes at start-up is stopped with a message. */
#ifndef GPUAFFINITY_ARENA_H
#define GPUAFFINITY_ARENA_H

#include <stdarg.h>
#include <stddef.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* The exit status of a job that gpuaffinity stops. */
enum { STATUS_MISTAKE = 125 };

/* Starts as {0}. Not for several threads at once. */
struct arena {
    struct arena_block *blocks;
};

void *arena_alloc(struct arena *arena, size_t count, size_t size);

/* Returns `items`, or a copy of them, with room for one more. `items` must be NULL or come from
 * this function. Amortised constant time. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size);

#define ARENA_PUSH(arena, items, count, ...)                                     \
    do {                                                                         \
        (items) = arena_grow(arena, items, count, sizeof(__typeof__(*(items)))); \
        (items)[count] = __VA_ARGS__;                                            \
        (count)++;                                                               \
    } while (0)

/* NULL stays NULL. */
char *arena_strdup(struct arena *arena, const char *text);
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_vprintf(struct arena *arena, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* Replaces the function that ends the process after that message, which is _exit at first. */
void arena_on_exhaustion(void (*end_process)(int status));

/* Says that memory has run out, and ends the process. */
_Noreturn void arena_run_out(void);

/* Frees everything and leaves the arena empty. */
void arena_free(struct arena *arena);

#endif
