#include "options.h"

#include "executable.h"
#include "rank/rank.h"

#include <stdlib.h>
#include <string.h>

#define PLAN (1U << COMMAND_PLAN)
#define SUMMARY (1U << COMMAND_SUMMARY)
#define SELFTEST (1U << COMMAND_SELFTEST)
#define STATUS (1U << COMMAND_STATUS)
#define TUNE (1U << COMMAND_TUNE)

const struct option_row option_table[OPTION_COUNT] = {
    [OPTION_CONFIG] = {"config", "FILE", ~(SUMMARY | STATUS),
                       "read this file after the site's and the user's"},
    [OPTION_JSON] = {"json", NULL,
                     PLAN | SUMMARY | SELFTEST | STATUS | TUNE | 1U << COMMAND_DEVICES,
                     "write JSON, an object per line"},
    [OPTION_RANKS] = {"ranks", "N", PLAN | SELFTEST, "the number of ranks on the node; also -n"},
    [OPTION_GPUS] = {"gpus", "N", PLAN, "plan for a node with N GPUs, not for this one"},
    [OPTION_HOST] = {"host", "NAME", PLAN, "apply the [host] sections for this name"},
    [OPTION_PROGRAM] = {"program", "NAME", PLAN, "apply the sections for this program"},
    [OPTION_TOPOLOGY] = {"topology", "FILE", PLAN, "plan for a node recorded by 'lstopo FILE.xml'"},
    [OPTION_RANK_CPUS] = {"rank-cpus", "LIST", PLAN,
                          "where the launcher binds each rank, such as 0-15:16-31"},
    [OPTION_ENV] = {"env", "NAME=VALUE", PLAN, "plan as if the job had this variable"},
    [OPTION_BY] = {"by", "WHAT", SUMMARY,
                   "job, or sum up by program, user, host, account or month"},
    [OPTION_SINCE] = {"since", "WHEN", SUMMARY,
                      "only jobs that ended from then on: 2026-03-01, 7d or 12h"},
    [OPTION_UNTIL] = {"until", "WHEN", SUMMARY, "only jobs that ended before then"},
    [OPTION_FORMAT] = {"format", "NAME", SUMMARY, "text, json, csv or prometheus"},
    [OPTION_TIMEOUT] = {"timeout", "SECONDS", SELFTEST,
                        "how long a rank may take for one step; 30 if not given"},
    [OPTION_WATCH] = {"watch", NULL, STATUS, "answer again every second, until Ctrl-C"},
    [OPTION_RANK_LIST] = {"ranks", "LIST", TUNE, "the values for {ranks}, such as 4,8,16"},
    [OPTION_METRIC] = {"metric", "REGEX", TUNE,
                       "judge by a speed that the job prints, in the first group"},
    [OPTION_TIME] = {"time", "REGEX", TUNE, "the same for a time, where less is better"},
    [OPTION_PREPARE] = {"prepare", "COMMAND", TUNE,
                        "run this in a shell before each trial, untimed"},
    [OPTION_BUDGET] = {"budget", "TIME", TUNE,
                       "start no trial after this long, such as 90s, 10m or 2h"},
};

static enum request request_in(const char *word)
{
    return text_matches_any("--help -h", word)      ? REQUEST_HELP
           : text_matches_any("--version -V", word) ? REQUEST_VERSION
                                                    : REQUEST_SUBCOMMAND;
}

static enum subcommand find_subcommand(struct invocation *invocation, const char *word)
{
    struct text names = text_new(invocation->arena);
    for (enum subcommand subcommand = 0; subcommand < COMMAND_COUNT; subcommand++) {
        if (text_same(word, invocation->table[subcommand].name))
            return subcommand;
        text_join(&names, subcommand + 1 < COMMAND_COUNT ? ", " : " or ",
                  invocation->table[subcommand].name);
    }
    command_fail(
        invocation, STATUS_MISTAKE,
        arena_printf(invocation->arena, "%s is no subcommand",
                     word ? text_quote(invocation->arena, word) : "nothing"),
        arena_printf(
            invocation->arena,
            "start with %s, as in 'gpuaffinity run mpirun -n 4 ./app', or see 'gpuaffinity --help'",
            names.data));
}

static enum option find_option(const struct invocation *invocation, const char *name)
{
    for (enum option option = 0; option < OPTION_COUNT; option++)
        if (strcmp(name, option_table[option].name) == 0 &&
            option_table[option].subcommands >> invocation->subcommand & 1)
            return option;
    return OPTION_COUNT;
}

bool options_take_setting(enum subcommand subcommand, enum key key)
{
    return subcommand == COMMAND_SUMMARY ? key == KEY_STRICT : subcommand != COMMAND_STATUS;
}

static _Noreturn void refuse_flag(const struct invocation *invocation, const char *word,
                                  const char *name)
{
    const char *nearest = NULL;
    for (enum key key = 0; key < KEY_COUNT; key++)
        if (options_take_setting(invocation->subcommand, key) &&
            text_is_nearer(name, setting_table[key].key, nearest))
            nearest = setting_table[key].key;
    for (enum option option = 0; option < OPTION_COUNT; option++)
        if (find_option(invocation, option_table[option].name) == option &&
            text_is_nearer(name, option_table[option].name, nearest))
            nearest = option_table[option].name;
    const char *subcommand = invocation->table[invocation->subcommand].name;
    command_fail(
        invocation, STATUS_MISTAKE,
        arena_printf(invocation->arena, "%s is no flag of '%s'",
                     text_quote(invocation->arena, word), subcommand),
        arena_printf(invocation->arena, "%s'gpuaffinity %s --help' lists all",
                     nearest ? arena_printf(invocation->arena, "the nearest is --%s, and ", nearest)
                             : "",
                     subcommand));
}

/* As in `run --strict ./app`, where the next word is no value. */
static bool stands_alone(const struct invocation *invocation, enum key key, const char *next)
{
    if (key == KEY_COUNT || !setting_table[key].flag_needs_no_value)
        return false;
    struct diagnostics ignored = {0};
    return !next || *next == '-' || invocation->subcommand == COMMAND_SUMMARY ||
           (!settings_set(invocation->arena, NULL, key, next, (struct origin){0}, &ignored) &&
            (strchr(next, '/') || file_find_program(invocation->arena, next)));
}

static const char *flag_name(struct arena *arena, const char *word)
{
    const char *start = word + strspn(word, "-");
    return text_matches_any("-n -np -n[0-9]*", word)
               ? option_table[OPTION_RANKS].name
               : arena_strndup(arena, start, strcspn(start, "="));
}

/* Returns the words after the flag and its value. */
static char **parse_flag(struct invocation *invocation, char **words, struct flag **flags)
{
    struct arena *arena = invocation->arena;
    const char *word = *words++, *name = flag_name(arena, word), *value = strchr(word, '=');
    value = text_matches_any("-n[0-9]*", word) ? word + 2 : value ? value + 1 : NULL;
    enum key key = settings_find(name);
    enum option option = find_option(invocation, name);
    if (key == KEY_COUNT ? option == OPTION_COUNT
                         : !options_take_setting(invocation->subcommand, key))
        refuse_flag(invocation, word, name);

    bool is_switch = option != OPTION_COUNT && !option_table[option].value;
    if (is_switch && value)
        command_fail(invocation, STATUS_MISTAKE, arena_printf(arena, "--%s takes no value", name),
                     NULL);
    if (!value)
        value = is_switch || stands_alone(invocation, key, *words) ? "yes"
                : *words                                           ? *words++
                                                                   : NULL;
    if (!value)
        command_fail(invocation, STATUS_MISTAKE,
                     arena_printf(arena, "--%s needs a value: %s", name,
                                  key == KEY_COUNT ? option_table[option].meaning
                                                   : setting_table[key].accepts),
                     NULL);

    /* A launcher's line brings a number of ranks of its own. */
    bool is_single =
        option != OPTION_COUNT && option != OPTION_ENV && !invocation->sources.is_for_run;
    if (is_single && invocation->options[option] && !text_same(invocation->options[option], value))
        command_fail(invocation, STATUS_MISTAKE,
                     arena_printf(arena, "--%s is given twice, and takes one value", name),
                     "leave one out");
    if (option == OPTION_ENV)
        string_list_add(arena, &invocation->assignments, value);
    else if (key == KEY_COUNT)
        invocation->options[option] = value;
    else
        ARENA_PUSH(arena, *flags, invocation->sources.flag_count, (struct flag){key, value});
    return words;
}

bool options_name_launcher(struct arena *arena, char *const *command)
{
    struct process_names names = {0};
    if (*command)
        process_names_add_command(arena, &names, (const char *const *)command);
    return *command && rank_is_launcher(&names);
}

/* `plan` takes its own flags after the program too, and leaves the others to the program. */
static bool is_programs_flag(const struct invocation *invocation, const char *word)
{
    const char *name = flag_name(invocation->arena, word);
    enum option option = find_option(invocation, name);
    return option == OPTION_COUNT ? settings_find(name) == KEY_COUNT
                                  : option == OPTION_RANKS && invocation->options[option];
}

/* Up to the end, a colon between the parts of an MPMD job, or --help or --version. Returns the
 * words from there on. */
static char **parse_part(struct invocation *invocation, char **words, struct flag **flags)
{
    int count = 0;
    bool flags_ended = false, is_plan = invocation->subcommand == COMMAND_PLAN;
    const struct subcommand_row *row = &invocation->table[invocation->subcommand];
    for (bool has_launcher = false;
         *words && !(is_plan && !has_launcher && strcmp(*words, ":") == 0);) {
        if (flags_ended || **words != '-' || !(*words)[1] ||
            (is_plan && count && is_programs_flag(invocation, *words))) {
            has_launcher |= is_plan && !count && options_name_launcher(invocation->arena, words);
            ARENA_PUSH(invocation->arena, invocation->arguments, count, *words++);
            flags_ended |= row->takes_command || has_launcher || invocation->sources.is_for_run;
        } else if (strcmp(*words, "--") == 0) {
            flags_ended = *words++;
        } else if (request_in(*words) != REQUEST_SUBCOMMAND) {
            return words;
        } else {
            words = parse_flag(invocation, words, flags);
        }
    }
    ARENA_PUSH(invocation->arena, invocation->arguments, count, NULL);
    if (count - 1 > row->most_arguments)
        command_fail(
            invocation, STATUS_MISTAKE,
            arena_printf(invocation->arena, "unexpected argument %s",
                         text_quote(invocation->arena, invocation->arguments[row->most_arguments])),
            arena_printf(invocation->arena, "see 'gpuaffinity %s --help'", row->name));
    return words;
}

enum request options_parse(struct invocation *invocation, char **words)
{
    struct flag *flags = NULL;
    for (int count = 0; count < invocation->sources.flag_count;)
        ARENA_PUSH(invocation->arena, flags, count, invocation->sources.flags[count]);
    enum request request = !*words                     ? REQUEST_SUBCOMMAND
                           : text_same(*words, "help") ? REQUEST_HELP
                                                       : request_in(*words);
    if (request != REQUEST_SUBCOMMAND)
        return request;
    invocation->subcommand = find_subcommand(invocation, *words++);
    words = parse_part(invocation, words, &flags);
    for (const struct invocation **link = &invocation->next_part; *words;) {
        if (request_in(*words) != REQUEST_SUBCOMMAND)
            return request_in(*words);
        /* All but a part's size and program hold for the whole job, wherever they stand. */
        struct invocation *part = arena_alloc(invocation->arena, 1, sizeof *part);
        *part = (struct invocation){invocation->arena, invocation->table, invocation->subcommand,
                                    invocation->sources, .assignments = invocation->assignments};
        words = parse_part(part, words + 1, &flags);
        invocation->sources = part->sources;
        invocation->assignments = part->assignments;
        for (enum option option = 0; option < OPTION_COUNT; option++)
            if (part->options[option] && option != OPTION_RANKS && option != OPTION_PROGRAM)
                invocation->options[option] = part->options[option];
        *link = part;
        link = &part->next_part;
    }
    invocation->sources.flags = flags;
    invocation->sources.config_flag = invocation->options[OPTION_CONFIG];
    return REQUEST_SUBCOMMAND;
}

int options_count(const struct invocation *invocation, enum option option, int least, int most)
{
    int count = 0;
    if (!text_to_number(invocation->options[option], &count) || count < least || count > most)
        command_fail(invocation, STATUS_MISTAKE,
                     arena_printf(invocation->arena, "--%s %s is out of range",
                                  option_table[option].name,
                                  text_quote(invocation->arena, invocation->options[option])),
                     arena_printf(invocation->arena, "use a number from %d to %d", least, most));
    return count;
}
