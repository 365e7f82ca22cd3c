#include "settings.h"

#include "text.h"

#include <string.h>

/* clang-format off */
const struct setting setting_table[KEY_COUNT] = {
    [KEY_ENABLE] = {"enable", {"yes", "no"}, FORM_YES_NO, 0,
        "yes or no",
        "no turns everything off"},
    [KEY_POLICY] = {"policy", {"local-rank", "block", "first-free", "nearest"}, FORM_WORD, 0,
        "local-rank, block, first-free or nearest",
        "how GPUs are dealt out to a node's ranks"},
    [KEY_MAP] = {"map", {""}, FORM_LIST, LIST_MAP,
        "a list such as 3,2,1,0 or none,0,1 or 0+1,2+3",
        "the GPUs of each local rank, instead of a policy"},
    [KEY_DEVICES] = {"devices", {"all"}, FORM_LIST, LIST_DEVICES,
        "all, or a list of numbers, ranges and UUIDs such as 0,2-3",
        "the GPUs to use, in this order"},
    [KEY_GPUS_PER_RANK] = {"gpus-per-rank", {"1"}, FORM_COUNT, 0,
        "1 or a larger count",
        "how many GPUs each rank gets"},
    [KEY_CPU_RANKS] = {"cpu-ranks", {"none"}, FORM_LIST, LIST_RANKS,
        "none, or world ranks such as 0,60-63 or last:4",
        "ranks that get no GPU and no context"},
    [KEY_METHOD] = {"method", {"auto", "mask", "select"}, FORM_WORD, 0,
        "auto, mask or select",
        "mask hides the other GPUs; select leaves them visible"},
    [KEY_CONTEXT] = {"context", {"early", "lazy"}, FORM_WORD, 0,
        "early or lazy",
        "make the CUDA context before MPI starts, or leave it to the program"},
    [KEY_CPUS] = {"cpus", {"keep", "near"}, FORM_LIST, LIST_NUMBERS_PER_RANK,
        "keep, near, or CPUs per local rank such as 0-15:16-31",
        "the cores that each rank runs on"},
    [KEY_MEMORY] = {"memory", {"keep", "near"}, FORM_LIST, LIST_NUMBERS_PER_RANK,
        "keep, near, or NUMA nodes per local rank such as 2-3:0-1",
        "the NUMA nodes that each rank prefers"},
    [KEY_NIC] = {"nic", {"keep", "near"}, FORM_LIST, LIST_NAMES_PER_RANK,
        "keep, near, or cards per local rank such as mlx5_0:mlx5_1",
        "the network card of each rank"},
    [KEY_EXPORT] = {"export", {"none"}, FORM_LIST, LIST_ASSIGNMENTS,
        "none, or NAME=value ..., with %l local rank, %g GPU index, %% percent",
        "more variables for each rank"},
    [KEY_REPORT] = {"report", {"off", "text", "json"}, FORM_WORD, 0,
        "off, text or json",
        "write a line per rank that says what it got"},
    [KEY_REPORT_FILE] = {"report-file", {"stderr"}, FORM_PATH, 0,
        "stderr, or a path with %h host, %r rank, %p process id, %% percent",
        "where the report is appended"},
    [KEY_STRICT] = {"strict", {"no", "yes"}, FORM_YES_NO, 0,
        "no or yes",
        "stop the job on a warning, or if a rank is left without a GPU"},
    [KEY_LOCAL_RANK_VAR] = {"local-rank-var", {"none"}, FORM_VARIABLE, 0,
        "none, or the name of a variable, without the $",
        "where to find the local rank under an unknown launcher"},
};
/* clang-format on */

enum key settings_nearest(const char *name)
{
    enum key nearest = 0;
    for (enum key key = 1; key < KEY_COUNT; key++)
        if (text_distance(name, setting_table[key].key) <
            text_distance(name, setting_table[nearest].key))
            nearest = key;
    return nearest;
}

enum key settings_find(const char *name)
{
    enum key key = 0;
    while (key < KEY_COUNT && !text_alike(name, setting_table[key].key))
        key++;
    return key;
}

const char *settings_variable(struct arena *arena, enum key key)
{
    char *name = arena_printf(arena, "GPUAFFINITY_%s", setting_table[key].key);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '-' ? '_' : *at >= 'a' ? *at - 'a' + 'A' : *at);
    return name;
}

/* Without the spaces and the one pair of quotes around it. */
static const char *bare(struct arena *arena, const char *text)
{
    text = text_skip_spaces(text);
    const char *end = text + strlen(text);
    while (end > text && text_is_space(end[-1]))
        end--;
    if ((*text == '"' || *text == '\'') && strchr(text + 1, *text) == end - 1)
        return arena_strndup(arena, text + 1, end - text - 2);
    return arena_strndup(arena, text, end - text);
}

static int find_word(enum key key, const char *text)
{
    static const char synonyms[][2][6] = {{"true", "yes"}, {"on", "yes"}, {"1", "yes"},
                                          {"false", "no"}, {"off", "no"}, {"0", "no"}};
    const struct setting *setting = &setting_table[key];
    bool is_switch = setting->form == FORM_YES_NO || key == KEY_REPORT;
    for (int i = 0; is_switch && i < COUNT_OF(synonyms); i++)
        if (text_alike(text, synonyms[i][0]))
            text = synonyms[i][1];
    if (key == KEY_REPORT && (text_alike(text, "yes") || text_alike(text, "no")))
        return text_alike(text, "yes") ? REPORT_TEXT : REPORT_OFF;
    for (int word = 0; word < COUNT_OF(setting->words); word++)
        if (*text && text_alike(text, setting->words[word]))
            return word;
    return WORD_OTHER;
}

/* NULL if `text`, which is no keyword, suits the key. */
static const char *find_problem(enum key key, const char *text)
{
    const struct setting *setting = &setting_table[key];
    const char *unknown_percent = "it has an unknown % sequence";
    int count = 0;
    if (!*text)
        return "the value is missing";
    if (key == KEY_EXPORT && !text_is_pattern(text, "lg"))
        return unknown_percent;
    switch (setting->form) {
    case FORM_LIST:
        return list_parse(NULL, setting->syntax, text, &(struct list){0});
    case FORM_COUNT:
        return text_to_number(text, &count) && count > 0 ? NULL : "it is not a positive number";
    case FORM_PATH:
        if ((*text == '"' || *text == '\'') && !strchr(text + 1, *text))
            return "a quote is not closed";
        return text_is_pattern(text, "hrp") ? NULL : unknown_percent;
    case FORM_VARIABLE:
        return text[list_variable_length(text)] ? "it is not a variable's name" : NULL;
    default:
        return "there is no such value";
    }
}

bool settings_set(struct settings *settings, enum key key, const char *text, struct origin origin,
                  struct notes *notes)
{
    text = bare(notes->arena, text);
    int word = find_word(key, text);
    const char *problem = word == WORD_OTHER ? find_problem(key, text) : NULL;
    if (!problem && settings && key == KEY_EXPORT) {
        if (word == WORD_OTHER)
            problem = list_parse(notes->arena, LIST_ASSIGNMENTS, text, &settings->exports);
        else
            settings->exports = (struct list){0};
    }
    if (problem)
        return notes_fail(notes, "%s: %s = %s: %s; use %s", settings_where(notes->arena, origin),
                          setting_table[key].key, text_quote(notes->arena, text), problem,
                          setting_table[key].accepts);
    if (settings) {
        settings->of[key] = (struct value){word, text, origin};
        if (key == KEY_POLICY)
            settings->of[KEY_MAP] = (struct value){0};
    }
    return true;
}

struct list settings_list(struct arena *arena, const struct settings *settings, enum key key)
{
    struct list list = {0};
    if (settings->of[key].word == WORD_OTHER)
        list_parse(arena, setting_table[key].syntax, settings->of[key].text, &list);
    return list;
}

const char *settings_name(const struct settings *settings, enum key key)
{
    return settings->of[key].word == WORD_OTHER ? settings->of[key].text : NULL;
}

int settings_count(const struct settings *settings, enum key key)
{
    int count = 1;
    if (settings->of[key].word == WORD_OTHER)
        text_to_number(settings->of[key].text, &count);
    return count;
}

const char *settings_where(struct arena *arena, struct origin origin)
{
    if (origin.layer == LAYER_DEFAULT)
        return "default";
    return origin.line ? arena_printf(arena, "%s:%d", origin.name, origin.line) : origin.name;
}

const char *settings_cite(struct arena *arena, const struct settings *settings, enum key key)
{
    const struct value *value = &settings->of[key];
    return arena_printf(arena, "%s: %s = %s", settings_where(arena, value->origin),
                        setting_table[key].key,
                        text_quote(arena, value->text ? value->text : setting_table[key].words[0]));
}

const char *policy_name(enum policy policy)
{
    return policy == POLICY_MAP ? "map" : setting_table[KEY_POLICY].words[policy];
}

bool policy_needs_claim(enum policy policy)
{
    return policy == POLICY_FIRST_FREE || policy == POLICY_NEAREST;
}
