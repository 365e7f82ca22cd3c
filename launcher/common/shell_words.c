#include "shell_words.h"

#include "util/text.h"

#include <string.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%"

enum { LONGEST_LINE = 1000 };

const char *shell_words_join(struct arena *arena, struct string_list words)
{
    struct text line = text_new(arena);
    for (int i = 0; i < words.count; i++) {
        const char *word = words.items[i], *quote = *word && !word[strspn(word, PLAIN)] ? "" : "'";
        text_join(&line, " ", quote);
        for (; *word; word++)
            text_append(&line, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
        text_add(&line, quote);
    }
    return line.data;
}

const char *shell_words_abridge(struct arena *arena, struct string_list words)
{
    struct arena scratch = {0};
    const char *line = shell_words_join(&scratch, words);
    line = arena_printf(arena, "%.*s%s", LONGEST_LINE, line,
                        strlen(line) > LONGEST_LINE ? " ..." : "");
    arena_free(&scratch);
    return text_or_null(line);
}
