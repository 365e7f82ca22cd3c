#include "options.h"

static void add_flags(struct text *text, enum subcommand subcommand)
{
    text_add(text, "\nFlags:\n");
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        const struct option_row *row = &option_table[option];
        if (subcommand == COMMAND_COUNT || row->subcommands >> subcommand & 1)
            text_printf(text, "  --%-18s %s\n",
                        arena_printf(text->arena, "%s %s", row->name, row->value ? row->value : ""),
                        row->meaning);
    }
    text_add(text,
             "\nSettings. --gpus-per-rank is also the variable GPUAFFINITY_GPUS_PER_RANK and\n"
             "the key gpus-per-rank in gpuaffinity.conf. The first keyword is the default.\n");
    for (enum key key = 0; key < KEY_COUNT; key++)
        text_printf(text, "  --%s VALUE\n        %s:\n        %s\n", setting_table[key].key,
                    setting_table[key].meaning, setting_table[key].accepts);
}

struct text help_text(struct arena *arena, enum subcommand subcommand)
{
    struct text text = text_new(arena), examples = text_new(arena);
    text_add(&text, "Usage:\n");
    for (enum subcommand page = 0; page < COMMAND_COUNT; page++) {
        if (subcommand != COMMAND_COUNT && subcommand != page)
            continue;
        text_printf(&text, "  gpuaffinity %s %s\n        %s\n", subcommand_table[page].name,
                    subcommand_table[page].usage, subcommand_table[page].purpose);
        text_add(&examples, subcommand_table[page].examples);
    }
    text_printf(&text, "  gpuaffinity --help | --version\n\nExamples:\n%s", examples.data);
    add_flags(&text, subcommand);
    text_add(&text, "\nSee gpuaffinity(1) and gpuaffinity.conf(5).\n");
    return text;
}
