#include "host_range.h"

#include "util/text.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

enum { LONGEST_NAME = 255 };

/* Numbers stay text, so they may have any length. */
struct digits {
    const char *start;
    size_t length;
};

struct range {
    struct digits low, high;
};

static struct digits take_digits(const char **at)
{
    *at = text_skip_spaces(*at);
    struct digits digits = {*at, strspn(*at, DIGITS)};
    *at = text_skip_spaces(*at + digits.length);
    return digits;
}

/* *at is at a bracket or comma, and moves to the next. */
static struct range take_range(const char **at)
{
    ++*at;
    struct range range = {.low = take_digits(at)};
    range.high = **at == '-' ? (++*at, take_digits(at)) : range.low;
    return range;
}

size_t host_range_length(const char *text)
{
    const char *at = text;
    bool is_range = false;
    while (*at == (at == text ? '[' : ',')) {
        is_range |= at != text;
        struct range range = take_range(&at);
        if (!range.low.length || !range.high.length)
            return 0;
        is_range |=
            range.low.start != range.high.start && (range.low.length > 1 || range.high.length > 1);
    }
    return is_range && *at == ']' ? at - text + 1 : 0;
}

static struct digits without_zeros(struct digits digits)
{
    for (; digits.length > 1 && *digits.start == '0'; digits.length--)
        digits.start++;
    return digits;
}

static int compare(struct digits a, struct digits b)
{
    a = without_zeros(a);
    b = without_zeros(b);
    return a.length != b.length ? (a.length < b.length ? -1 : 1)
                                : memcmp(a.start, b.start, a.length);
}

/* Numbers are padded with zeros to the width of the range's first. */
static bool holds(struct range range, struct digits number)
{
    bool has_width = number.length == range.low.length ||
                     (number.length > range.low.length && *number.start != '0');
    return has_width && compare(range.low, number) <= 0 && compare(number, range.high) <= 0;
}

const char *host_range_flaw(const char *pattern)
{
    for (const char *at = pattern; (at = strchr(at, '[')); at++) {
        if (!strchr(at, ']'))
            return "a bracket is not closed";
        for (const char *next = at; *next == (next == at ? '[' : ',');) {
            struct range range = take_range(&next);
            if (range.low.length && range.high.length && compare(range.low, range.high) > 0)
                return "a range runs backwards";
        }
        at = strchr(at, ']');
    }
    return NULL;
}

/* For each length of the name's start: whether the pattern so far matches that much. */
struct reach {
    bool at[LONGEST_NAME + 1];
    bool any;
};

static struct reach after_shell_pattern(const struct reach *before, const char *pattern, char *name)
{
    struct reach after = {0};
    size_t length = strlen(name);
    for (size_t end = 0; end <= length; end++) {
        char cut = name[end];
        name[end] = '\0';
        for (size_t start = 0; start <= end && !after.at[end]; start++)
            after.at[end] = before->at[start] && fnmatch(pattern, name + start, FNM_CASEFOLD) == 0;
        after.any |= after.at[end];
        name[end] = cut;
    }
    return after;
}

static struct reach after_ranges(const struct reach *before, const char *ranges, const char *name)
{
    struct reach after = {0};
    while (*ranges != ']') {
        struct range range = take_range(&ranges);
        for (size_t start = 0; name[start]; start++)
            for (size_t end = start; before->at[start] && text_is_digit(name[end]); end++)
                if (holds(range, (struct digits){name + start, end - start + 1}))
                    after.any = after.at[end + 1] = true;
    }
    return after;
}

bool host_range_matches(char *pattern, const char *name)
{
    char copy[LONGEST_NAME + 1];
    snprintf(copy, sizeof copy, "%s", name);
    struct reach reach = {.at[0] = true, .any = true};
    for (char *at = pattern; reach.any;) {
        size_t length = host_range_length(at);
        if (*at && !length) {
            at++;
            continue;
        }
        char cut = *at;
        *at = '\0';
        reach = after_shell_pattern(&reach, pattern, copy);
        *at = cut;
        if (!cut)
            break;
        reach = after_ranges(&reach, at, copy);
        pattern = at += length;
    }
    return reach.at[strlen(copy)];
}
