#include "shell_words.h"

#include "util/text.h"

#include <string.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%"

enum { LONGEST_LINE = 1000 };

const char *shell_words_join(struct arena *arena, struct string_list words)
{
    struct text line = text_new(arena);
    for (int i = 0; i < words.count && line.length <= LONGEST_LINE; i++) {
        const char *word = words.items[i], *quote = *word && !word[strspn(word, PLAIN)] ? "" : "'";
        text_join(&line, " ", quote);
        for (; *word; word++)
            text_append(&line, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
        text_add(&line, quote);
    }
    return line.length > LONGEST_LINE ? arena_printf(arena, "%.*s ...", LONGEST_LINE, line.data)
                                      : text_or_null(line.data);
}
