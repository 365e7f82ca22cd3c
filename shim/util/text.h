/* Building and picking apart strings. Nothing here depends on the program's locale. */
#ifndef GPUAFFINITY_TEXT_H
#define GPUAFFINITY_TEXT_H

#include "arena.h"

#include <stdbool.h>

/* A string that grows. Get one from text_new; `data` is always terminated. */
struct text {
    struct arena *arena;
    char *data;
    size_t length, capacity;
};

struct text text_new(struct arena *arena);
void text_append(struct text *text, const char *bytes, size_t length);
void text_add(struct text *text, const char *string);
void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds `string`, with `separator` before it unless the text is empty. */
void text_join(struct text *text, const char *separator, const char *string);

/* Adds a JSON string, or null for NULL. Bytes that are not UTF-8 become U+FFFD. */
void text_json(struct text *text, const char *string);

/* Adds a JSON number, or null for a negative one. */
void text_json_number(struct text *text, long long number);

/* Users' text for a message: in quotes, on one line, and cut short if it is long. */
const char *text_quote(struct arena *arena, const char *string);

/* Replaces %X by values[position of X in letters], and %% by %. NULL if a value it needs is NULL.
 */
const char *text_expand(struct arena *arena, const char *pattern, const char *letters,
                        const char *const *values);

/* Whether every % in `pattern` is followed by % or one of `letters`. */
bool text_is_pattern(const char *pattern, const char *letters);

/* Whether `name` matches one of the space-separated shell patterns. */
bool text_matches_any(const char *patterns, const char *name);

/* Equality for strings that may be NULL. */
bool text_same(const char *a, const char *b);

/* FNV-1a, for names and tables. NULL differs from the empty string. */
unsigned long long text_hash(const char *string);

/* Equal but for ASCII letter case and _ against -. The first form compares `length` bytes. */
bool text_starts_alike(const char *a, const char *b, size_t length);
bool text_alike(const char *a, const char *b);

/* Whether `typed` is plausibly a slip for `candidate`, and more so than for `best`, which may be
 * NULL. */
bool text_is_nearer(const char *typed, const char *candidate, const char *best);

static inline const char *text_or_null(const char *text)
{
    return *text ? text : NULL;
}

/* Users' text for a terminal: control characters, and bytes that are no UTF-8, become question
 * marks. */
const char *text_printable(struct arena *arena, const char *string);

bool text_is_digit(char c);
bool text_is_space(char c);
const char *text_skip_spaces(const char *string);

/* Reads the digits at *at and moves past them. False if there are none or they exceed INT_MAX. */
bool text_take_number(const char **at, int *number);

/* The same for a whole string, which may have spaces around it. Writes only on success. */
bool text_to_number(const char *string, int *number);

/* What follows the last slash. */
const char *text_file_name(const char *path);

#endif
