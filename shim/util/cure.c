#include "cure.h"

#include "text.h"

#include <string.h>

struct cure cure_copy(struct arena *arena, struct cure cure)
{
    cure.settings = arena_strdup(arena, cure.settings);
    cure.advice = arena_strdup(arena, cure.advice);
    return cure;
}

/* What a header would read as syntax becomes a wildcard. */
static const char *header_for(struct arena *arena, const char *program)
{
    char *pattern = arena_strdup(arena, program && *program ? program : "*");
    for (char *at = pattern; *at; at++)
        if ((unsigned char)*at <= ' ' || strchr("[]\\\"',;#/\x7f", *at))
            *at = '?';
    return arena_printf(arena, "[program %s]", pattern);
}

struct string_list cure_lines(struct arena *arena, const struct cure *cure,
                              const struct cure_target *target)
{
    struct text lines = text_new(arena);
    if (cure->settings)
        text_printf(&lines, "%s\n%s", header_for(arena, target->program), cure->settings);
    return string_list_split(arena, lines.data, "\n");
}

/* "a, b and c", each between quotes. */
static const char *listed(struct arena *arena, struct string_list items, const char *quote)
{
    struct text text = text_new(arena);
    for (int i = 0; i < items.count; i++)
        text_join(&text, i + 1 < items.count ? ", " : " and ",
                  arena_printf(arena, "%s%s%s", quote, items.items[i], quote));
    return items.count ? text.data : NULL;
}

static bool sets(const char *line, const char *key)
{
    return text_starts_alike(line, key, strlen(key)) && line[strlen(key)] == ' ';
}

const char *cure_obstacles(struct arena *arena, const struct cure *cure,
                           const struct cure_target *target)
{
    struct string_list overrides = string_list_split(arena, target->overrides, " "),
                       lines = cure_lines(arena, cure, target), found = {0};
    for (int i = 0; i < overrides.count; i++) {
        const char *name = overrides.items[i], *underscore = strchr(name, '_');
        const char *key = underscore ? underscore + 1 : name + strspn(name, "-");
        bool is_in_the_way = false;
        for (int j = 0; j < lines.count; j++)
            is_in_the_way |= sets(lines.items[j], key) ||
                             (sets(lines.items[j], "policy") && text_alike(key, "map"));
        if (is_in_the_way)
            string_list_add(arena, &found, name);
    }
    return listed(arena, found, "");
}

const char *cure_sentence(struct arena *arena, const struct cure *cure,
                          const struct cure_target *target)
{
    if (!cure->settings)
        return cure->advice;
    struct text text = text_new(arena);
    if (cure->advice)
        text_printf(&text, "%s, %s ", cure->advice, cure->needs_both ? "and" : "or");
    if (!target) {
        text_printf(&text, "set %s",
                    listed(arena, string_list_split(arena, cure->settings, "\n"), ""));
        return text.data;
    }
    const char *obstacles = cure_obstacles(arena, cure, target);
    text_printf(&text, "put the lines %s at the end of %s%s%s",
                listed(arena, cure_lines(arena, cure, target), "'"), target->file,
                obstacles ? ", and leave out " : "", obstacles ? obstacles : "");
    return text.data;
}
