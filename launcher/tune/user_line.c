#include "user_line.h"

#include "common/executable.h"
#include "common/options.h"
#include "common/self.h"
#include "rank/rank.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define EXAMPLE "'gpuaffinity tune mpirun -n " RANKS_PLACEHOLDER " ./app'"

const char *user_line_fill(struct arena *arena, const char *text, int ranks)
{
    struct text filled = text_new(arena);
    for (const char *at; ranks && (at = strstr(text, RANKS_PLACEHOLDER));
         text = at + strlen(RANKS_PLACEHOLDER))
        text_printf(&filled, "%.*s%d", (int)(at - text), text, ranks);
    text_add(&filled, text);
    return filled.data;
}

/* A NULL follows the last. */
static struct string_list words_for(const struct user_line *line, int ranks)
{
    struct arena *arena = line->invocation->arena;
    struct string_list words = {0};
    for (char **word = line->invocation->arguments; *word; word++)
        string_list_add(arena, &words, user_line_fill(arena, *word, ranks));
    string_list_add(arena, &words, NULL);
    words.count--;
    return words;
}

struct launcher_line *user_line_parts(const struct user_line *line, int ranks, int *count)
{
    *count = 0;
    return line->has_launcher
               ? launcher_line_parts(line->invocation->arena, words_for(line, ranks).items, count)
               : NULL;
}

static bool starts_with_run(const char *const *words, int count)
{
    return count > 2 && text_same(text_file_name(words[0]), "gpuaffinity") &&
           text_same(words[1], "run");
}

/* Whether the work is done in this very process, and not in one that it starts. */
static bool is_real_program(const struct executable *executable, const struct process_names *names)
{
    return string_list_find(&names->libraries, MPI_LIBRARIES " libcuda*") ||
           string_list_find(&names->programs, "python* julia") ||
           (executable->kind != EXECUTABLE_SCRIPT &&
            (executable_mentions(executable, "PMPI_Init") ||
             executable_mentions(executable, "cudaErrorInsufficientDriver")));
}

/* Returns whether it is the real one. */
static bool add_program(struct user_line *line, const char *const *words, int count)
{
    struct arena *arena = line->invocation->arena;
    if (starts_with_run(words, count)) {
        if (!line->has_launcher || *words[2] == '-') /* whose flags would win over a way's */
            command_fail(line->invocation, STATUS_MISTAKE,
                         "the command has a 'gpuaffinity run' of its own",
                         "leave that out, and give its flags to 'tune'");
        words += 2;
        count -= 2;
    }
    const char **argv =
                   memcpy(arena_alloc(arena, count + 1, sizeof *argv), words, count * sizeof *argv),
               *path = file_find_program(arena, *argv);
    struct executable executable = executable_read(arena, path ? path : *argv);
    struct process_names names = executable_names(arena, &executable, argv);
    names.libraries = executable_libraries(arena, &executable, &(struct string_list){0});
    struct config config = {0};
    struct diagnostics diagnostics = {0};
    config_load(arena, &config, &line->invocation->sources, &names, &diagnostics);
    command_deliver(line->invocation, &diagnostics, NULL);
    for (enum key key = 0; key < KEY_COUNT; key++)
        line->is_given[key] |= config.settings.of[key].origin.layer >= LAYER_USER;
    if (!line->programs.count) {
        line->names = names;
        line->config = config;
    }
    string_list_add(arena, &line->programs, names.program);
    return is_real_program(&executable, &names);
}

static void read_programs(struct user_line *line)
{
    int count = 0;
    const struct launcher_line *parts = user_line_parts(line, 1, &count);
    struct string_list words = words_for(line, 1);
    bool are_real = count || add_program(line, words.items, words.count);
    for (const struct launcher_line *part = parts; part < parts + count; part++) {
        int first = launcher_line_program(part);
        first = first < part->words.count ? first : 0; /* --prepare may yet make it */
        are_real &=
            add_program(line, part->words.items + first, part->words.count - first) && first;
    }
    if (!are_real)
        line->programs = (struct string_list){0};
}

static void check_command(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    struct diagnostics diagnostics = {0}, ignored = {0};
    struct rank rank = rank_detect(arena, NULL, &ignored);
    const char *command = *invocation->arguments;
    if (!command)
        command_fail(invocation, STATUS_MISTAKE, "'tune' needs a command",
                     "write it as in " EXAMPLE);
    if (rank.world_size > 1 && rank.launcher_pid == getppid()) /* and not from a step's shell */
        command_fail(invocation, STATUS_MISTAKE, "'tune' was started as a rank",
                     "put it in front of the launcher, as in " EXAMPLE);
    if (text_matches_any("sbatch qsub bsub", text_file_name(command)))
        command_fail(invocation, STATUS_MISTAKE,
                     arena_printf(arena, "%s only queues a job, which cannot be timed from here",
                                  text_quote(arena, command)),
                     "put 'gpuaffinity tune' into the job's script");
    if (!invocation->options[OPTION_PREPARE] && !strstr(command, RANKS_PLACEHOLDER) &&
        !file_find_program(arena, command))
        command_fail(
            invocation, STATUS_MISTAKE,
            arena_printf(arena, "%s is no program that is found", text_quote(arena, command)),
            "check the name and PATH; a program here is written ./NAME");
    if (!self_can_preload(arena, invocation->sources.library_directory, &diagnostics))
        command_deliver(invocation, &diagnostics, NULL);
}

struct user_line user_line_read(const struct invocation *invocation)
{
    check_command(invocation);
    struct user_line line = {invocation, .has_launcher = options_name_launcher(
                                             invocation->arena, invocation->arguments)};
    for (char **word = invocation->arguments; *word; word++)
        line.has_placeholder |= strstr(*word, RANKS_PLACEHOLDER) != NULL;
    if (invocation->options[OPTION_RANK_LIST] && !line.has_placeholder)
        command_fail(invocation, STATUS_MISTAKE,
                     "--ranks is given, but the command has no " RANKS_PLACEHOLDER,
                     "write that for the number of ranks, as in " EXAMPLE);
    read_programs(&line);
    const struct settings *settings = &line.config.settings;
    line.is_given[KEY_POLICY] |= line.is_given[KEY_MAP] || settings_limit(settings);
    return line;
}

static void add_changes(const struct user_line *line, struct way way, struct flag_list *flags)
{
    bool has_mps = line->config.settings.of[KEY_MPS].word != MPS_KEEP;
    const struct {
        enum change change;
        struct flag flag;
    } rows[] = {{CHANGE_MPS, {KEY_MPS, has_mps ? "keep" : "auto"}},
                {CHANGE_BLOCK, {KEY_POLICY, "block"}},
                {CHANGE_SHARE, {KEY_MPS_SHARE, "auto"}},
                {CHANGE_NEAR, {KEY_CPUS, "near"}},
                {CHANGE_NEAR, {KEY_THREADS, "cores"}}};
    for (int i = 0; i < COUNT_OF(rows); i++)
        if (way.changes & rows[i].change && !line->is_given[rows[i].flag.key])
            ARENA_PUSH(line->invocation->arena, flags->items, flags->count, rows[i].flag);
}

struct flag_list user_line_changes(const struct user_line *line, struct way way)
{
    struct flag_list flags = {0};
    add_changes(line, way, &flags);
    return flags;
}

struct flag_list user_line_flags(const struct user_line *line, struct way way)
{
    const struct sources *sources = &line->invocation->sources;
    struct flag_list flags = {0};
    while (flags.count < sources->flag_count)
        ARENA_PUSH(line->invocation->arena, flags.items, flags.count, sources->flags[flags.count]);
    add_changes(line, way, &flags);
    return flags;
}

/* GCC's OpenMP runtime reads its variables before the library can act, so `threads` needs `run` in
 * front of each rank too. */
static void add_words(const struct user_line *line, struct way way, struct string_list *command)
{
    struct arena *arena = line->invocation->arena;
    struct string_list words = words_for(line, way.ranks);
    bool *is_program = arena_alloc(arena, words.count, sizeof *is_program),
         sets_threads = way.changes & CHANGE_NEAR && !line->is_given[KEY_THREADS];
    int count = 0;
    const struct launcher_line *parts = user_line_parts(line, way.ranks, &count);
    for (int i = 0, start = 0; i < count; start += parts[i++].words.count)
        if (launcher_line_program(&parts[i]) < parts[i].words.count)
            is_program[start + launcher_line_program(&parts[i])] = true;
    for (int i = 0; i < words.count; i++) {
        if (sets_threads && is_program[i] && !starts_with_run(words.items + i, words.count - i)) {
            /* By its path, since other nodes may not get PATH. */
            string_list_add(arena, command, self_command(arena));
            string_list_add(arena, command, "run");
        }
        string_list_add(arena, command, words.items[i]);
    }
}

struct string_list user_line_command(const struct user_line *line, struct way way)
{
    struct arena *arena = line->invocation->arena;
    struct flag_list flags = user_line_flags(line, way);
    struct string_list command = {0};
    string_list_add(arena, &command, program_invocation_name);
    string_list_add(arena, &command, "run");
    if (line->invocation->sources.config_flag) {
        string_list_add(arena, &command, "--config");
        string_list_add(arena, &command, line->invocation->sources.config_flag);
    }
    for (const struct flag *flag = flags.items; flag < flags.items + flags.count; flag++) {
        string_list_add(arena, &command, arena_printf(arena, "--%s", setting_table[flag->key].key));
        string_list_add(arena, &command, flag->text);
    }
    if (**line->invocation->arguments == '-')
        string_list_add(arena, &command, "--");
    add_words(line, way, &command);
    return command;
}
