#include "plan_launcher.h"

#include "common/launcher_line.h"
#include "common/options.h"

#include <string.h>

static void add_part(const struct invocation *invocation, struct launcher_line *part,
                     struct string_list *words)
{
    struct arena *arena = invocation->arena;
    int first = 1;
    launcher_line_split(part);
    while (first < part->words.count && part->is_option[first])
        first++;
    int ranks = invocation->options[OPTION_RANKS]
                    ? options_count(invocation, OPTION_RANKS, 1, LIST_LIMIT)
                    : launcher_line_ranks_on_node(part);
    if (first == part->words.count || !ranks)
        command_fail(invocation, STATUS_MISTAKE,
                     arena_printf(arena, "the line of %s names no %s",
                                  text_quote(arena, text_file_name(part->path)),
                                  ranks ? "program that is found" : "number of ranks"),
                     "write it as in 'gpuaffinity plan -n 8 ./app'");
    const char **command = part->words.items + first, **end = part->words.items + part->words.count;
    if (end - command > 2 && text_same(text_file_name(command[0]), "gpuaffinity") &&
        text_same(command[1], invocation->table[COMMAND_RUN].name))
        command += 2; /* whose flags are ours too */
    string_list_add(arena, words, arena_printf(arena, "--ranks=%d", ranks));
    while (command < end)
        string_list_add(arena, words, *command++);
}

const struct invocation *plan_launcher_translate(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    char **word = invocation->arguments;
    const char *launcher = *word;
    struct string_list words = {0};
    string_list_add(arena, &words, invocation->table[COMMAND_PLAN].name);
    while (*word) {
        struct launcher_line part = {.arena = arena, .path = launcher};
        do
            string_list_add(arena, &part.words, *word++);
        while (*word && strcmp(*word, ":") != 0);
        part.words.items[0] = launcher;
        add_part(invocation, &part, &words);
        string_list_add(arena, &words, *word);
    }
    struct invocation *translated = arena_alloc(arena, 1, sizeof *translated);
    *translated = *invocation;
    translated->arguments = NULL;
    translated->sources.is_for_run = true;
    options_parse(translated, (char **)words.items);
    return translated;
}
