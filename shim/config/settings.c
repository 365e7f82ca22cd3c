#include "settings.h"

#include "util/text.h"

#include <limits.h>
#include <string.h>

/* clang-format off */
const struct setting setting_table[KEY_COUNT] = {
    [KEY_ENABLE] = {"enable", {"yes", "no", "observe"}, FORM_WORD,
        .accepts = "yes, no or observe",
        .no_means = "no", .yes_means = "yes"},
    [KEY_POLICY] = {"policy", {"local-rank", "block", "first-free", "nearest"}, FORM_WORD,
        .accepts = "local-rank, block, first-free or nearest",
        .cancels_map = true},
    [KEY_MAP] = {"map", {""}, FORM_LIST, LIST_MAP,
        .accepts = "a list such as 3,2,1,0 or none,0,1 or 0+1,2+3"},
    [KEY_DEVICES] = {"devices", {"all"}, FORM_LIST, LIST_DEVICES,
        .accepts = "all, or a list of numbers, ranges and UUIDs such as 0,2-3"},
    [KEY_GPUS_PER_RANK] = {"gpus-per-rank", {"1"}, FORM_COUNT,
        .accepts = "1 or a larger count"},
    [KEY_MAX_PER_GPU] = {"max-per-gpu", {"none", "auto"}, FORM_COUNT,
        .accepts = "none, auto, or a count such as 8",
        .no_means = "none"},
    [KEY_GPU_MEMORY] = {"gpu-memory", {"none", "auto"}, FORM_SIZE,
        .accepts = "none, auto, or a size with its unit, such as 12G or 500M",
        .no_means = "none"},
    [KEY_CPU_RANKS] = {"cpu-ranks", {"none", "all"}, FORM_LIST, LIST_RANKS,
        .accepts = "none, all, or world ranks such as 0,60-63 or last:4",
        .no_means = "none"},
    [KEY_METHOD] = {"method", {"auto", "mask", "select"}, FORM_WORD,
        .accepts = "auto, mask or select"},
    [KEY_CONTEXT] = {"context", {"early", "lazy", "always"}, FORM_WORD,
        .accepts = "early, lazy or always",
        .no_means = "lazy", .yes_means = "early"},
    [KEY_MPS] = {"mps", {"keep", "auto", "always"}, FORM_WORD,
        .accepts = "keep, auto or always",
        .no_means = "keep", .yes_means = "auto", .flag_needs_no_value = true},
    [KEY_MPS_SHARE] = {"mps-share", {"all", "auto"}, FORM_PERCENT,
        .accepts = "all, auto, or a whole number from 1 to 100",
        .no_means = "all", .yes_means = "auto"},
    [KEY_CPUS] = {"cpus", {"keep", "near", "fill", "numa"}, FORM_LIST, LIST_NUMBERS_PER_RANK,
        .accepts = "keep, near, fill, numa, or CPUs per local rank such as 0-15:16-31",
        .no_means = "keep", .yes_means = "near"},
    [KEY_MEMORY] = {"memory", {"keep", "near", "local"}, FORM_LIST, LIST_NUMBERS_PER_RANK,
        .accepts = "keep, near, local, or NUMA nodes per local rank such as 2-3:0-1",
        .no_means = "keep", .yes_means = "near"},
    [KEY_NIC] = {"nic", {"keep", "near"}, FORM_LIST, LIST_NAMES_PER_RANK,
        .accepts = "keep, near, or cards per local rank such as mlx5_0:mlx5_1",
        .no_means = "keep", .yes_means = "near"},
    [KEY_THREADS] = {"threads", {"keep", "cores", "cpus"}, FORM_WORD,
        .accepts = "keep, cores or cpus",
        .no_means = "keep", .yes_means = "cores"},
    [KEY_MEMORY_POLICY] = {"memory-policy", {"prefer", "bind", "interleave"}, FORM_WORD,
        .accepts = "prefer, bind or interleave"},
    [KEY_EXPORT] = {"export", {"none"}, FORM_LIST, LIST_ASSIGNMENTS,
        .accepts = "none, or NAME=value ..., with %l local rank, %r rank, %g GPU index, %n card, %c cores, %j job, %u user, %h host, %%",
        .placeholders = EXPORT_LETTERS, .is_free_text = true,
        .no_means = "none"},
    [KEY_CPU_EXPORT] = {"cpu-export", {"none"}, FORM_LIST, LIST_ASSIGNMENTS,
        .accepts = "none, or NAME=value ..., as for export",
        .placeholders = EXPORT_LETTERS, .is_free_text = true,
        .no_means = "none"},
    [KEY_REPORT] = {"report", {"off", "text", "json"}, FORM_WORD,
        .accepts = "off, text or json",
        .no_means = "off", .yes_means = "text", .flag_needs_no_value = true},
    [KEY_REPORT_FILE] = {"report-file", {"stderr"}, FORM_PATH,
        .accepts = "stderr, or a path with %h host, %r rank, %p process id, %j job, %u user, %% percent",
        .placeholders = "hrpju", .is_free_text = true},
    [KEY_USAGE] = {"usage", {"no", "yes"}, FORM_WORD,
        .accepts = "no or yes",
        .no_means = "no", .yes_means = "yes", .flag_needs_no_value = true},
    [KEY_STRICT] = {"strict", {"no", "yes"}, FORM_WORD,
        .accepts = "no or yes",
        .no_means = "no", .yes_means = "yes", .flag_needs_no_value = true},
    [KEY_LOCAL_RANK_VAR] = {"local-rank-var", {"none"}, FORM_VARIABLE,
        .accepts = "none, or the name of a variable, without the $",
        .no_means = "none"},
};
/* clang-format on */

enum key settings_nearest(const char *name)
{
    enum key nearest = KEY_COUNT;
    for (enum key key = 0; key < KEY_COUNT; key++)
        if (text_is_nearer(name, setting_table[key].key,
                           nearest == KEY_COUNT ? NULL : setting_table[nearest].key))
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

static int find_keyword(const struct setting *setting, const char *text)
{
    for (int word = 0; word < COUNT_OF(setting->words); word++)
        if (*text && text_alike(text, setting->words[word]))
            return word;
    return WORD_OTHER;
}

static int find_word(enum key key, const char *text)
{
    static const char switch_words[][2][6] = {
        {"no", "yes"}, {"false", "true"}, {"off", "on"}, {"0", "1"}};
    const struct setting *setting = &setting_table[key];
    int pairs = COUNT_OF(switch_words) - (setting->form != FORM_WORD); /* where 1 is a number */
    for (int i = 0; i < pairs; i++)
        for (int is_on = 0; is_on <= 1; is_on++)
            if (text_alike(text, switch_words[i][is_on]))
                return find_keyword(setting, is_on ? setting->yes_means : setting->no_means);
    return find_keyword(setting, text);
}

/* Reads such sizes as 12G, 12GiB and 1.5 gb, all in powers of 1024, and rounds up. NULL if it is
 * one. */
static const char *read_size(const char *text, int *mib)
{
    static const char units[][2] = {"k", "m", "g", "t"};
    double amount = 0, worth = 1;
    const char *digits = text;
    for (; text_is_digit(*text); text++)
        amount = 10 * amount + (*text - '0');
    for (text += *text == '.'; text_is_digit(*text); text++) {
        amount = 10 * amount + (*text - '0');
        worth *= 10;
    }
    bool has_number = text > digits;
    text = text_skip_spaces(text);
    if (has_number && !*text)
        return "it has no unit";
    amount /= worth * 1024 * 1024;
    for (int i = 0; has_number && i < COUNT_OF(units); i++) {
        amount *= 1024;
        if (!text_starts_alike(text, units[i], 1) ||
            (text[1] && !text_alike(text + 1, "b") && !text_alike(text + 1, "i") &&
             !text_alike(text + 1, "ib")))
            continue;
        if (!(amount > 0 && amount < INT_MAX))
            return "no GPU has that size";
        *mib = (int)amount + ((int)amount < amount);
        return NULL;
    }
    return "it is not a size";
}

/* NULL if `text`, which is no keyword, suits the key. */
static const char *find_problem(enum key key, const char *text)
{
    const struct setting *setting = &setting_table[key];

    int count = 0;
    if (!*text)
        return "the value is missing";
    if (*setting->placeholders && !text_is_pattern(text, setting->placeholders))
        return "it has an unknown % sequence";
    switch (setting->form) {
    case FORM_LIST:
        return list_parse(NULL, setting->syntax, text, &(struct list){0});
    case FORM_COUNT:
        return text_to_number(text, &count) && count > 0 ? NULL : "it is not a positive number";
    case FORM_PERCENT:
        return text_take_number(&text, &count) && count > 0 && count <= 100 &&
                       (!*text || text_same(text_skip_spaces(text), "%"))
                   ? NULL
                   : "it is no such percentage";
    case FORM_SIZE:
        return read_size(text, &count);
    case FORM_PATH:
        if ((*text == '"' || *text == '\'') && !strchr(text + 1, *text))
            return "a quote is not closed";
        return NULL;
    case FORM_VARIABLE:
        return text[list_variable_length(text)] ? "it is not a variable's name" : NULL;
    default:
        return "there is no such value";
    }
}

bool settings_set(struct arena *arena, struct settings *settings, enum key key, const char *text,
                  struct origin origin, struct diagnostics *diagnostics)
{
    text = bare(arena, text);
    int word = find_word(key, text);
    const char *problem = word == WORD_OTHER ? find_problem(key, text) : NULL;
    if (!problem && settings && setting_table[key].syntax == LIST_ASSIGNMENTS) {
        struct list *exports = key == KEY_EXPORT ? &settings->exports : &settings->cpu_exports;
        if (word == WORD_OTHER)
            problem = list_parse(arena, LIST_ASSIGNMENTS, text, exports);
        else
            *exports = (struct list){0};
    }
    if (problem)
        return diagnostics_fail(diagnostics, "bad-value",
                                arena_printf(arena, "%s: %s = %s: %s",
                                             settings_where(arena, origin), setting_table[key].key,
                                             text_quote(arena, text), problem),
                                arena_printf(arena, "use %s", setting_table[key].accepts));
    if (settings) {
        settings->of[key] = (struct value){word, text, origin};
        if (setting_table[key].cancels_map)
            settings->of[KEY_MAP] = (struct value){0};
    }
    return true;
}

void settings_note_line(struct arena *arena, struct settings *settings, enum key key,
                        const char *text)
{
    int word = find_word(key, bare(arena, text));
    if (word != WORD_OTHER)
        settings->mentioned[key] |= 1U << word;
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

const char *settings_keyword(const struct settings *settings, enum key key)
{
    const struct value *value = &settings->of[key];
    return value->text && value->word != WORD_OTHER ? setting_table[key].words[value->word] : NULL;
}

int settings_count(const struct settings *settings, enum key key)
{
    int count = 1;
    if (settings->of[key].word == WORD_OTHER)
        text_take_number(&(const char *){settings->of[key].text}, &count);
    return count;
}

int settings_cap(const struct settings *settings)
{
    return settings->of[KEY_MAX_PER_GPU].word == WORD_OTHER
               ? settings_count(settings, KEY_MAX_PER_GPU)
               : 0;
}

int settings_gpu_mib(const struct settings *settings)
{
    int mib = 0;
    if (settings->of[KEY_GPU_MEMORY].word == WORD_OTHER)
        read_size(settings->of[KEY_GPU_MEMORY].text, &mib);
    return mib;
}

const struct value *settings_limit(const struct settings *settings)
{
    const struct value *cap = &settings->of[KEY_MAX_PER_GPU], *size = &settings->of[KEY_GPU_MEMORY];
    if (size->word == LIMIT_NONE)
        return cap->word != LIMIT_NONE ? cap : NULL;
    return cap->word != LIMIT_NONE && cap->origin.layer >= size->origin.layer ? cap : size;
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

bool settings_skip_or_fail(struct arena *arena, const struct settings *settings, enum key key,
                           const char *cause, const char *cure, struct diagnostics *diagnostics)
{
    const char *cited = settings_cite(arena, settings, key);
    if (settings->of[key].origin.layer > LAYER_SITE)
        return diagnostics_fail(diagnostics, "cannot-meet",
                                arena_printf(arena, "%s: %s", cited, cause), cure);
    diagnostics_note(diagnostics, "skipped", arena_printf(arena, "%s is skipped: %s", cited, cause),
                     cure);
    return true;
}

const char *settings_strict(struct arena *arena, const struct settings *settings)
{
    return settings->of[KEY_STRICT].word == STRICT_YES ? settings_cite(arena, settings, KEY_STRICT)
                                                       : NULL;
}

const char *policy_name(enum policy policy)
{
    return policy == POLICY_MAP ? "map" : setting_table[KEY_POLICY].words[policy];
}

bool policy_needs_claim(enum policy policy)
{
    return policy == POLICY_FIRST_FREE || policy == POLICY_NEAREST;
}
