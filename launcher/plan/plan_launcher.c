#include "plan_launcher.h"

#include "common/launcher_line.h"
#include "common/options.h"

static void add_part(const struct invocation *invocation, const struct launcher_line *part,
                     struct string_list *words)
{
    struct arena *arena = invocation->arena;
    int first = launcher_line_program(part);
    int ranks = invocation->options[OPTION_RANKS]
                    ? options_count(invocation, OPTION_RANKS, 1, LIST_LIMIT)
                    : launch_size_on_node(launcher_line_size(part));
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
    int count = 0;
    const struct launcher_line *parts =
        launcher_line_parts(arena, (const char *const *)invocation->arguments, &count);
    struct string_list words = {0};
    string_list_add(arena, &words, invocation->table[COMMAND_PLAN].name);
    for (int i = 0; i < count; i++) {
        add_part(invocation, &parts[i], &words);
        string_list_add(arena, &words, i + 1 < count ? ":" : NULL);
    }
    struct invocation *translated = arena_alloc(arena, 1, sizeof *translated);
    *translated = *invocation;
    translated->arguments = NULL;
    translated->sources.is_for_run = true;
    options_parse(translated, (char **)words.items);
    return translated;
}
