#include "section.h"

#include "host_range.h"
#include "list.h"
#include "util/environment.h"
#include "util/text.h"

#include <fnmatch.h>
#include <string.h>

enum kind { KIND_HOST, KIND_PROGRAM, KIND_LIBRARY, KIND_ENV, KIND_COUNT };
static const char kind_words[KIND_COUNT][8] = {"host", "program", "library", "env"};

static enum kind kind_of(const char *text, size_t length)
{
    enum kind kind = 0;
    while (kind < KIND_COUNT && !(strlen(kind_words[kind]) == length &&
                                  text_starts_alike(text, kind_words[kind], length)))
        kind++;
    return kind;
}

/* The next word, which may be quoted; NULL at the end. */
static char *next_word(char **at, bool has_ranges)
{
    char *word = *at + strspn(*at, " \t,");
    if (!*word)
        return NULL;
    char *end = *word == '"' || *word == '\'' ? strchr(word + 1, *word) : NULL;
    if (end)
        word++;
    else
        for (end = word; !strchr(" \t,", *end);)
            end += has_ranges && host_range_length(end) ? host_range_length(end) : 1;
    *at = *end ? end + 1 : end;
    *end = '\0';
    return word;
}

static bool any_matches(const char *pattern, const struct string_list *names)
{
    for (int i = 0; i < names->count; i++)
        if (fnmatch(pattern, text_file_name(names->items[i]), 0) == 0)
            return true;
    return false;
}

static bool names_match(struct arena *arena, enum kind kind, char *words,
                        const struct process_names *names, struct section *section)
{
    const char *short_host = arena_strndup(arena, names->host, strcspn(names->host, "."));
    bool matches = false;
    for (char *pattern; (pattern = next_word(&words, kind == KIND_HOST));) {
        if (kind_of(pattern, strlen(pattern)) != KIND_COUNT && *words)
            section->stray_kind = pattern;
        if (kind == KIND_HOST && !section->host_flaw)
            section->host_flaw = host_range_flaw(pattern);
        if (strchr(pattern, '/'))
            *section = (struct section){.problem = "sections match file names",
                                        .cure = "leave out the directory"};
        else if (kind == KIND_HOST)
            matches |=
                host_range_matches(pattern, names->host) || host_range_matches(pattern, short_host);
        else
            matches |=
                any_matches(pattern, kind == KIND_PROGRAM ? &names->programs : &names->libraries);
    }
    return matches;
}

/* Up to a space, without quotes or a comma at its end. Values may hold commas themselves. */
static char *take_value(struct arena *arena, const char **at, char quote)
{
    struct text value = text_new(arena);
    for (; **at && (quote || !text_is_space(**at)); ++*at) {
        if (**at == quote || (!quote && strchr("\"'", **at)))
            quote = (char)(quote ? '\0' : **at);
        else if (quote || **at != ',' || !strchr(" \t", (*at)[1]))
            text_append(&value, *at, 1);
    }
    return value.data;
}

static bool variables_match(struct arena *arena, const char *at, struct section *section)
{
    bool matches = false;
    while (*(at += strspn(at, " \t,"))) {
        char quote = (char)(strchr("\"'", *at) ? *at++ : '\0');
        size_t length = list_variable_length(at);
        const char *name = arena_strndup(arena, at, length), *value = environment_get(name),
                   *rest = text_skip_spaces(at + length);
        if (kind_of(name, length) != KIND_COUNT && *name >= 'a' && *rest && *rest != '=')
            section->stray_kind = name;
        at = *rest == '=' ? text_skip_spaces(rest + 1)
                          : at + length + (quote && at[length] == quote);
        if (!length || (*rest != '=' && !strchr(" \t,", *at))) {
            *section =
                (struct section){.problem = "not a variable",
                                 .cure = "write [env NAME=PATTERN] or [env NAME], without a $"};
            return false;
        }
        const char *pattern = *rest == '=' ? take_value(arena, &at, quote) : NULL;

        matches |= pattern ? fnmatch(pattern, value ? value : "", 0) == 0 && (value || !*pattern)
                           : value != NULL;
    }
    return matches;
}

/* The bracket that closes the first condition. Patterns have brackets too, so only one that is
 * followed by another kind counts, or the last. */
static char *end_of_condition(char *text)
{
    for (char *at = text; (at = strchr(at + 1, ']'));) {
        const char *next = at + 1 + strspn(at + 1, " \t,");
        const char *kind = *next == '[' ? text_skip_spaces(next + 1) : "";
        size_t length = strcspn(kind, " \t[]");
        if (!at[1] || (text_is_space(kind[length]) && kind_of(kind, length) != KIND_COUNT))
            return at;
    }
    return NULL;
}

struct section section_read(struct arena *arena, const char *header,
                            const struct process_names *names)
{
    struct section section = {.applies = true};
    for (char *rest = arena_strdup(arena, header); *rest && !section.problem;) {
        char *end = end_of_condition(rest), *words = rest + 1;
        if (end)
            *end = '\0';
        const char *word = end ? next_word(&words, false) : NULL;
        enum kind kind = word ? kind_of(word, strlen(word)) : KIND_COUNT;
        if (kind == KIND_COUNT || !words[strspn(words, " \t,")])
            return (struct section){.problem = "not a section",
                                    .cure = "write [host NAME...], [program NAME...], [library "
                                            "NAME...] or [env NAME=VALUE...] on a line of its own. "
                                            "Settings for everyone go above the first section"};
        bool holds = kind == KIND_ENV ? variables_match(arena, words, &section)
                                      : names_match(arena, kind, words, names, &section);
        section.applies &= holds;
        rest = end + 1 + strspn(end + 1, " \t,");
    }
    return section;
}
