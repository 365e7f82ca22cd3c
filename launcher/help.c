#include "help.h"

#include "common/layout.h"
#include "common/options.h"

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
    if (subcommand == COMMAND_SUMMARY)
        text_printf(text, "  --%-18s %s\n", setting_table[KEY_STRICT].key,
                    "exit with status 1 if anything is found");
}

static void name_settings(struct text *text)
{
    struct text names = text_new(text->arena);
    for (enum key key = 0; key < KEY_COUNT; key++)
        text_join(&names, " ", arena_printf(text->arena, "--%s", setting_table[key].key));
    text_add(text, "Settings, which 'gpuaffinity --help' explains:\n");
    layout_wrap(text, "  ", "  ", names.data);
}

static const char *const meanings[KEY_COUNT] = {
    [KEY_ENABLE] = "no turns everything off; observe only reports",
    [KEY_POLICY] = "how GPUs are dealt out to a node's ranks",
    [KEY_MAP] = "the GPUs of each local rank, instead of a policy",
    [KEY_DEVICES] = "the GPUs to use, in this order",
    [KEY_GPUS_PER_RANK] = "how many GPUs each rank gets",
    [KEY_MAX_PER_GPU] =
        "a separate run waits until some GPU has fewer processes than this; try auto",
    [KEY_GPU_MEMORY] = "a separate run waits until some GPU has this much memory to spare",
    [KEY_CPU_RANKS] = "ranks that get no GPU and no context",
    [KEY_METHOD] = "select leaves the other GPUs visible; mask hides them",
    [KEY_CONTEXT] = "have the CUDA context ready for MPI, or leave it to the program",
    [KEY_MPS] = "auto starts MPS, so that ranks which share a GPU run at once",
    [KEY_MPS_SHARE] = "the percentage of a GPU's threads that each process may use under MPS",
    [KEY_CPUS] = "the cores that each rank runs on",
    [KEY_MEMORY] = "the NUMA nodes that each rank allocates from",
    [KEY_NIC] = "the network cards of each rank",
    [KEY_THREADS] = "an OpenMP thread for each of a rank's cores, or hardware threads",
    [KEY_MEMORY_POLICY] = "how the nodes of 'memory' are used",
    [KEY_EXPORT] = "more variables for each rank",
    [KEY_CPU_EXPORT] = "variables on top of those, for ranks with no GPU",
    [KEY_REPORT] = "write a line per rank that says what it got",
    [KEY_REPORT_FILE] = "where the report is appended",
    [KEY_USAGE] = "end each rank's report with how hard its GPUs worked",
    [KEY_STRICT] = "stop the job on a warning, or if a rank is left without a GPU",
    [KEY_LOCAL_RANK_VAR] = "where to find the local rank under an unknown launcher",
};

static void explain_settings(struct text *text)
{
    static const char indent[] = "        ";
    text_add(text,
             "\nSettings. --gpus-per-rank is also the variable GPUAFFINITY_GPUS_PER_RANK and\n"
             "the key gpus-per-rank in gpuaffinity.conf. The first keyword is the default.\n");
    for (enum key key = 0; key < KEY_COUNT; key++) {
        text_printf(text, "  --%s VALUE\n%s%s:\n", setting_table[key].key, indent, meanings[key]);
        layout_wrap(text, indent, indent, setting_table[key].accepts);
    }
    text_add(text, "\nSee gpuaffinity(1) and gpuaffinity.conf(5).\n");
}

struct text help_text(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    enum subcommand subcommand = invocation->subcommand;
    struct text text = text_new(arena), usage = text_new(arena);
    text_add(&text, "Examples:\n");
    for (enum subcommand page = 0; page < COMMAND_COUNT; page++) {
        if (subcommand != COMMAND_COUNT && subcommand != page)
            continue;
        text_printf(&usage, "  gpuaffinity %s %s\n        %s\n", invocation->table[page].name,
                    invocation->table[page].usage, invocation->table[page].purpose);
        text_add(&text, invocation->table[page].examples);
    }
    text_printf(&text, "\nUsage:\n%s%s", usage.data,
                subcommand == COMMAND_COUNT ? "  gpuaffinity --help | --version\n" : "");
    add_flags(&text, subcommand);
    if (subcommand == COMMAND_COUNT)
        explain_settings(&text);
    else if (options_take_setting(subcommand, KEY_POLICY))
        name_settings(&text);
    return text;
}
