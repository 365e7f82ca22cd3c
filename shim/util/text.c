#include "text.h"

#include "startup.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_QUOTE = 120, LONGEST_NAME = 63 };

struct text text_new(struct arena *arena)
{
    enum { FIRST_CAPACITY = 64 };
    return (struct text){arena, arena_alloc(arena, FIRST_CAPACITY, 1), 0, FIRST_CAPACITY};
}

void text_append(struct text *text, const char *bytes, size_t length)
{
    if (text->length + length >= text->capacity) {
        text->capacity = 2 * (text->length + length);
        text->data = memcpy(arena_alloc(text->arena, text->capacity, 1), text->data, text->length);
    }
    memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_add(struct text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

void text_printf(struct text *text, const char *format, ...)
{
    struct arena scratch = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add(text, arena_vprintf(&scratch, format, arguments));
    va_end(arguments);
    arena_free(&scratch);
}

void text_join(struct text *text, const char *separator, const char *string)
{
    if (text->length)
        text_add(text, separator);
    text_add(text, string);
}

/* The length of the well-formed multi-byte UTF-8 sequence at `at`, else 0. */
static size_t utf8_length(const unsigned char *at)
{
    if (at[0] < 0xc2 || at[0] > 0xf4)
        return 0;
    size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    unsigned lowest = at[0] == 0xe0 ? 0xa0 : at[0] == 0xf0 ? 0x90 : 0x80;
    unsigned highest = at[0] == 0xed ? 0x9f : at[0] == 0xf4 ? 0x8f : 0xbf;
    if (at[1] < lowest || at[1] > highest)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

void text_json(struct text *text, const char *string)
{
    if (!string) {
        text_add(text, "null");
        return;
    }
    text_add(text, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        size_t length = 0;
        while (at[length] >= ' ' && at[length] < 0x80 && at[length] != '"' && at[length] != '\\')
            length++;
        if (length || (length = utf8_length(at)))
            text_append(text, (const char *)at, length);
        else if (*at == '"' || *at == '\\')
            text_printf(text, "\\%c", *at);
        else
            text_printf(text, "\\u%04x", *at < 0x80 ? *at : 0xfffdU);
        at += length ? length : 1;
    }
    text_add(text, "\"");
}

void text_json_number(struct text *text, long long number)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", number);
    text_add(text, number < 0 ? "null" : digits);
}

const char *text_quote(struct arena *arena, const char *string)
{
    struct text quoted = text_new(arena);
    text_add(&quoted, "'");
    while (*string && quoted.length <= LONGEST_QUOTE) {
        unsigned char byte = (unsigned char)*string;
        size_t length = byte >= ' ' && byte < 0x7f ? 1 : utf8_length((const unsigned char *)string);
        if (length)
            text_append(&quoted, string, length);
        else
            text_printf(&quoted, "\\x%02x", byte);
        string += length ? length : 1;
    }
    text_add(&quoted, *string ? "...'" : "'");
    return quoted.data;
}

const char *text_expand(struct arena *arena, const char *pattern, const char *letters,
                        const char *const *values)
{
    struct text expanded = text_new(arena);
    for (; *pattern; pattern++) {
        const char *letter = NULL;
        if (pattern[0] == '%' && pattern[1])
            letter = strchr(letters, *++pattern);
        if (!letter)
            text_append(&expanded, pattern, 1);
        else if (values[letter - letters])
            text_add(&expanded, values[letter - letters]);
        else
            return NULL;
    }
    return expanded.data;
}

bool text_is_pattern(const char *pattern, const char *letters)
{
    for (; (pattern = strchr(pattern, '%')); pattern += 2)
        if (!pattern[1] || (pattern[1] != '%' && !strchr(letters, pattern[1])))
            return false;
    return true;
}

bool text_matches_any(const char *patterns, const char *name)
{
    while (*patterns) {
        char pattern[LONGEST_NAME + 1];
        size_t length = strcspn(patterns, " ");
        snprintf(pattern, sizeof pattern, "%.*s", (int)length, patterns);
        if (fnmatch(pattern, name, 0) == 0)
            return true;
        patterns = text_skip_spaces(patterns + length);
    }
    return false;
}

bool text_same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

STARTUP_CODE unsigned long long text_hash(const char *string)
{
    unsigned long long hash = string ? 0xcbf29ce484222325 : 0;
    for (; string && *string; string++)
        hash = (hash ^ (unsigned char)*string) * 0x100000001b3;
    return hash;
}

static int lower_case(char c)
{
    return c == '_' ? '-' : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool text_starts_alike(const char *a, const char *b, size_t length)
{
    for (size_t i = 0; i < length && (a[i] || b[i]); i++)
        if (lower_case(a[i]) != lower_case(b[i]))
            return false;
    return true;
}

bool text_alike(const char *a, const char *b)
{
    return text_starts_alike(a, b, (size_t)-1);
}

/* The number of edits between two names, by the rules of text_alike. */
static int text_distance(const char *a, const char *b)
{
    int row[LONGEST_NAME + 1];
    int width = (int)strnlen(b, LONGEST_NAME);
    for (int j = 0; j <= width; j++)
        row[j] = j;
    for (int i = 0; i < LONGEST_NAME && a[i]; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= width; j++) {
            int replaced = diagonal + (lower_case(a[i]) != lower_case(b[j - 1]));
            int shifted = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = replaced < shifted ? replaced : shifted;
        }
    }
    return row[width];
}

bool text_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

bool text_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

const char *text_skip_spaces(const char *string)
{
    while (text_is_space(*string))
        string++;
    return string;
}

bool text_take_number(const char **at, int *number)
{
    const char *digit = *at;
    long long value = 0;
    for (; text_is_digit(*digit) && value <= INT_MAX; digit++)
        value = 10 * value + (*digit - '0');
    if (digit == *at || value > INT_MAX)
        return false;
    *at = digit;
    *number = (int)value;
    return true;
}

bool text_to_number(const char *string, int *number)
{
    int value = 0;
    string = text_skip_spaces(string);
    if (!text_take_number(&string, &value) || *text_skip_spaces(string))
        return false;
    *number = value;
    return true;
}

const char *text_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool text_is_nearer(const char *typed, const char *candidate, const char *best)
{
    int length = (int)strnlen(typed, INT_MAX), distance = text_distance(typed, candidate);
    bool is_start = length >= 3 && text_starts_alike(typed, candidate, length);
    bool is_close = is_start || (distance <= 2 ? 2 * distance <= length : 3 * distance <= length);
    return is_close && (!best || distance < text_distance(typed, best));
}

/* The second range of controls, and the marks that break lines or turn the direction of text. */
static bool is_control(const unsigned char *at)
{
    return (at[0] == 0xc2 && at[1] < 0xa0) || (at[0] == 0xd8 && at[1] == 0x9c) ||
           (at[0] == 0xe2 && at[1] == 0x80 &&
            (at[2] == 0x8e || at[2] == 0x8f || (at[2] >= 0xa8 && at[2] <= 0xae))) ||
           (at[0] == 0xe2 && at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9);
}

const char *text_printable(struct arena *arena, const char *string)
{
    char *copy = arena_strdup(arena, string);
    for (unsigned char *at = (unsigned char *)copy; at && *at; at++) {
        size_t length = utf8_length(at);
        if (length && !is_control(at))
            at += length - 1;
        else if (*at < ' ' || *at >= 0x7f)
            *at = '?';
    }
    return copy;
}
