#include "options.h"

#include "executable.h"
#include "paths.h"

#include <stdlib.h>
#include <string.h>

#define PLAN (1U << COMMAND_PLAN)

const char *const subcommand_names[COMMAND_COUNT] = {"run", "devices", "plan", "doctor"};

const struct option_row option_table[OPTION_COUNT] = {
    [OPTION_CONFIG] = {"config", "FILE", ~0U, "read this file after the site's and the user's"},
    [OPTION_JSON] = {"json", NULL, PLAN | 1U << COMMAND_DEVICES, "write JSON, an object per line"},
    [OPTION_RANKS] = {"ranks", "N", PLAN, "the number of ranks on the node; also -n"},
    [OPTION_GPUS] = {"gpus", "N", PLAN, "plan for a node with N GPUs, not for this one"},
    [OPTION_HOST] = {"host", "NAME", PLAN, "apply the [host] sections for this name"},
    [OPTION_PROGRAM] = {"program", "NAME", PLAN, "apply the sections for this program"},
    [OPTION_TOPOLOGY] = {"topology", "FILE", PLAN, "plan for a node recorded by 'lstopo FILE.xml'"},
    [OPTION_RANK_CPUS] = {"rank-cpus", "LIST", PLAN,
                          "where the launcher binds each rank, such as 0-15:16-31"},
};

static void answer_help_or_version(struct invocation *invocation, const char *word)
{
    struct text text = text_new(invocation->arena);
    if (text_matches_any("--help -h", word))
        text = help_text(invocation->arena, invocation->subcommand);
    else if (text_matches_any("--version -V", word))
        text_add(&text, "gpuaffinity " VERSION "\n");
    else
        return;
    command_print(invocation, &text);
    exit(0);
}

static enum subcommand find_subcommand(struct invocation *invocation, const char *word)
{
    if (word)
        answer_help_or_version(invocation, strcmp(word, "help") == 0 ? "--help" : word);
    for (enum subcommand subcommand = 0; word && subcommand < COMMAND_COUNT; subcommand++)
        if (strcmp(word, subcommand_names[subcommand]) == 0)
            return subcommand;
    command_fail(invocation, STOP_STATUS,
                 "%s is no subcommand; start with run, devices, plan or doctor, as in 'gpuaffinity "
                 "run mpirun -n 4 ./app', or see 'gpuaffinity --help'",
                 word ? text_quote(invocation->arena, word) : "nothing");
}

static enum option find_option(const struct invocation *invocation, const char *name)
{
    for (enum option option = 0; option < OPTION_COUNT; option++)
        if (strcmp(name, option_table[option].name) == 0 &&
            option_table[option].subcommands >> invocation->subcommand & 1)
            return option;
    return OPTION_COUNT;
}

static _Noreturn void refuse_flag(const struct invocation *invocation, const char *word,
                                  const char *name)
{
    const char *nearest = setting_table[settings_nearest(name)].key;
    for (enum option option = 0; option < OPTION_COUNT; option++)
        if (find_option(invocation, option_table[option].name) == option &&
            text_distance(name, option_table[option].name) < text_distance(name, nearest))
            nearest = option_table[option].name;
    const char *subcommand = subcommand_names[invocation->subcommand];
    command_fail(
        invocation, STOP_STATUS,
        "%s is no flag of '%s'; the nearest is --%s, and 'gpuaffinity %s --help' lists all",
        text_quote(invocation->arena, word), subcommand, nearest, subcommand);
}

/* As in `run --strict ./app`, where the next word is no value. */
static bool stands_alone(const struct invocation *invocation, enum key key, const char *next)
{
    if (key != KEY_STRICT && key != KEY_REPORT)
        return false;
    struct notes ignored = {.arena = invocation->arena};
    return !next || *next == '-' ||
           (!settings_set(NULL, key, next, (struct origin){0}, &ignored) &&
            (strchr(next, '/') || executable_find(invocation->arena, next)));
}

/* Returns the words after the flag and its value. */
static char **parse_flag(struct invocation *invocation, char **words, struct flag **flags)
{
    struct arena *arena = invocation->arena;
    const char *word = *words++, *start = word + strspn(word, "-"), *value = strchr(word, '=');
    const char *name = arena_strndup(arena, start, strcspn(start, "="));
    value = value ? value + 1 : NULL;
    if (text_matches_any("-n -np -n[0-9]*", word)) {
        name = "ranks";
        value = text_is_digit(word[2]) ? word + 2 : NULL;
    }
    enum key key = settings_find(name);
    enum option option = find_option(invocation, name);
    if (key == KEY_COUNT && option == OPTION_COUNT)
        refuse_flag(invocation, word, name);

    bool is_switch = option != OPTION_COUNT && !option_table[option].value;
    if (is_switch && value)
        command_fail(invocation, STOP_STATUS, "--%s takes no value", name);
    if (!value)
        value = is_switch || stands_alone(invocation, key, *words) ? "yes"
                : *words                                           ? *words++
                                                                   : NULL;
    if (!value)
        command_fail(invocation, STOP_STATUS, "--%s needs a value: %s", name,
                     key == KEY_COUNT ? option_table[option].meaning : setting_table[key].accepts);

    if (key == KEY_COUNT)
        invocation->options[option] = value;
    else
        ARENA_PUSH(arena, *flags, invocation->sources.flag_count, (struct flag){key, value});
    return words;
}

void options_parse(struct invocation *invocation, char **words)
{
    struct flag *flags = NULL;
    int count = 0;
    bool flags_ended = false;
    invocation->subcommand = find_subcommand(invocation, *words++);
    while (*words) {
        if (flags_ended || **words != '-') {
            ARENA_PUSH(invocation->arena, invocation->arguments, count, *words++);
            flags_ended |= invocation->subcommand == COMMAND_RUN;
        } else if (strcmp(*words, "--") == 0) {
            flags_ended = *words++;
        } else {
            answer_help_or_version(invocation, *words);
            words = parse_flag(invocation, words, &flags);
        }
    }
    int most =
        invocation->subcommand == COMMAND_RUN ? count : invocation->subcommand == COMMAND_DOCTOR;
    if (count > most)
        command_fail(invocation, STOP_STATUS, "unexpected argument %s; see 'gpuaffinity %s --help'",
                     text_quote(invocation->arena, invocation->arguments[most]),
                     subcommand_names[invocation->subcommand]);
    ARENA_PUSH(invocation->arena, invocation->arguments, count, NULL);
    invocation->sources.flags = flags;
    invocation->sources.config_flag = invocation->options[OPTION_CONFIG];
}

int options_count(const struct invocation *invocation, enum option option, int least, int most)
{
    int count = 0;
    if (!text_to_number(invocation->options[option], &count) || count < least || count > most)
        command_fail(invocation, STOP_STATUS, "--%s %s: use a number from %d to %d",
                     option_table[option].name,
                     text_quote(invocation->arena, invocation->options[option]), least, most);
    return count;
}
