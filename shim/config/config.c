#include "config.h"

#include "ini.h"
#include "paths.h"
#include "util/environment.h"
#include "util/file.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "GPUAFFINITY_"
#define FILE_NAME "gpuaffinity.conf"

enum { LARGEST_FILE = 1024 * 1024 };

__asm__(".pushsection .rodata\n"
        "built_in_rules: .incbin \"conf/built-in.conf\"\n"
        ".byte 0\n"
        ".popsection");
extern const char built_in_rules[] __attribute__((visibility("hidden")));

/* It includes the value, which a script may replace on the way. */
const char *config_flag_mark(struct arena *arena, enum key key)
{
    return arena_printf(arena, "%s.%08x", setting_table[key].key,
                        (unsigned)text_hash(getenv(settings_variable(arena, key))));
}

static void apply_variable(struct arena *arena, struct settings *settings, enum key key,
                           struct diagnostics *diagnostics)
{
    const char *name = settings_variable(arena, key), *text = environment_get(name);
    const char *marks = environment_get(FLAGS_VARIABLE);
    struct origin origin = {LAYER_VARIABLE, name, 0};
    if (text && marks && strstr(marks, config_flag_mark(arena, key)))
        origin =
            (struct origin){LAYER_FLAG, arena_printf(arena, "--%s", setting_table[key].key), 0};
    if (text && *text_skip_spaces(text))
        settings_set(arena, settings, key, text, origin, diagnostics);
}

static void apply_flags(struct arena *arena, struct settings *settings,
                        const struct sources *sources, struct diagnostics *diagnostics)
{
    for (int i = 0; i < sources->flag_count; i++) {
        const struct flag *flag = &sources->flags[i];
        const char *name = arena_printf(arena, "--%s", setting_table[flag->key].key);
        settings_set(arena, settings, flag->key, flag->text, (struct origin){LAYER_FLAG, name, 0},
                     diagnostics);
    }
}

bool config_is_switched_off(const struct sources *sources)
{
    struct arena arena = {0};
    struct diagnostics ignored = {0};
    struct settings settings = {0};
    apply_variable(&arena, &settings, KEY_ENABLE, &ignored);
    apply_flags(&arena, &settings, sources, &ignored);
    diagnostics_free(&ignored);
    arena_free(&arena);
    return settings.of[KEY_ENABLE].word == ENABLE_NO;
}

static bool is_known_variable(struct arena *arena, const char *name)
{
    /* Module systems set the last four for every package. */
    if (text_matches_any(CONFIG_VARIABLE " " STATE_VARIABLE " " FLAGS_VARIABLE " " VERDICT_VARIABLE
                                         " " TASK_RUNNER_VARIABLE " " ENSEMBLE_VARIABLE " " PREFIX
                                         "ROOT " PREFIX "HOME " PREFIX "DIR " PREFIX "VERSION",
                         name))
        return true;
    enum key key = settings_find(name + strlen(PREFIX));
    return key != KEY_COUNT && strcmp(name, settings_variable(arena, key)) == 0;
}

static void warn_of_misspelt_variables(struct arena *arena, struct diagnostics *diagnostics)
{
    for (char **entry = environ; entry && *entry; entry++) {
        if (!text_starts_alike(*entry, PREFIX, strlen(PREFIX)))
            continue;
        const char *name = arena_strndup(arena, *entry, strcspn(*entry, "="));
        if (!environment_get(name) || is_known_variable(arena, name))
            continue;
        enum key key = settings_nearest(name + strlen(PREFIX));
        const char *nearest = key == KEY_COUNT ? NULL : settings_variable(arena, key);
        if (text_is_nearer(name + strlen(PREFIX), "config",
                           nearest ? setting_table[key].key : NULL))
            nearest = CONFIG_VARIABLE;
        diagnostics_warn(
            diagnostics, SCOPE_NODE, "unknown-variable",
            arena_printf(arena, "%s is no setting and is ignored", text_quote(arena, name)),
            nearest ? arena_printf(arena, "did you mean %s?", nearest)
                    : "'gpuaffinity --help' lists the settings");
    }
}

/* `named_by` is NULL for the files that need not exist. */
static void apply_file(struct arena *arena, struct config *config, struct origin file,
                       const char *named_by, const struct process_names *names,
                       struct diagnostics *diagnostics)
{
    struct text content = text_new(arena);
    int error = file_read(file.name, LARGEST_FILE, &content);
    if (!error) {
        string_list_add(arena, &config->files, file.name);
        ini_read(arena, content.data, content.length, file, names, &config->settings,
                 &config->sections, diagnostics);
    } else if (error == EFBIG) {
        diagnostics_fail(diagnostics, "bad-file",
                         arena_printf(arena, "%s: the file is larger than 1 MiB", file.name),
                         "a config file must be smaller");
    } else if (named_by) {
        diagnostics_fail(diagnostics, "unreadable-file",
                         arena_printf(arena, "%s: cannot read %s: %s", named_by,
                                      text_quote(arena, file.name),
                                      error == ESPIPE ? "it is a pipe" : strerror(error)),
                         "name a regular file that every node can read");
    } else if (access(file.name, F_OK) == 0) {
        diagnostics_warn(diagnostics, SCOPE_NODE, "unreadable-file",
                         arena_printf(arena, "cannot read %s: %s, so its settings do not apply",
                                      file.name, strerror(error)),
                         error == EMFILE ? "make it a readable file or raise ulimit -n"
                                         : "make it a readable file");
    }
}

/* An installed tree that was moved takes its site file along. */
static const char *site_file(struct arena *arena, const char *library_directory)
{
    size_t length = library_directory ? strlen(library_directory) : 0;
    size_t suffix = strlen(LIBDIR_IN_PREFIX);
    if (*SYSCONFDIR_IN_PREFIX && suffix && length >= suffix &&
        strcmp(library_directory + length - suffix, LIBDIR_IN_PREFIX) == 0) {
        const char *moved = arena_printf(arena, "%.*s%s/" FILE_NAME, (int)(length - suffix),
                                         library_directory, SYSCONFDIR_IN_PREFIX);
        if (access(moved, F_OK) == 0 || access(arena_printf(arena, "%s.d", moved), F_OK) == 0)
            return moved;
    }
    return SYSCONFDIR "/" FILE_NAME;
}

static int is_drop_in(const struct dirent *entry)
{
    return text_matches_any("[!.]*.conf", entry->d_name);
}

/* alphasort would follow the program's locale. */
static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

struct string_list config_site_files(struct arena *arena, const char *library_directory,
                                     struct diagnostics *diagnostics)
{
    const char *site = site_file(arena, library_directory),
               *directory = arena_printf(arena, "%s.d", site);
    struct string_list files = {0};
    struct dirent **entries = NULL;
    string_list_add(arena, &files, site);
    int count = scandir(directory, &entries, is_drop_in, by_name), error = errno;
    if (count < 0 && access(directory, F_OK) == 0)
        diagnostics_advise(diagnostics, SCOPE_NODE, "unreadable-file",
                           arena_printf(arena, "cannot read %s: %s, so its settings do not apply",
                                        directory, strerror(error)),
                           (struct cure){.advice = error == EMFILE
                                                       ? "raise ulimit -n"
                                                       : "make it a readable directory"});
    for (int i = 0; i < count; i++) {
        string_list_add(arena, &files, arena_printf(arena, "%s/%s", directory, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return files;
}

static const char *user_file(struct arena *arena)
{
    /* A relative directory would make the working directory count. */
    const char *xdg = environment_get("XDG_CONFIG_HOME"), *home = environment_get("HOME");
    if (xdg && *xdg == '/')
        return arena_printf(arena, "%s/" FILE_NAME, xdg);
    return home && *home == '/' ? arena_printf(arena, "%s/.config/" FILE_NAME, home) : NULL;
}

const char *config_user_file_name(struct arena *arena)
{
    const char *xdg = environment_get("XDG_CONFIG_HOME");
    return xdg && *xdg == '/' ? user_file(arena) : "~/.config/" FILE_NAME;
}

struct cure_target config_cure_target(struct arena *arena, const struct config *config,
                                      const char *program)
{
    struct text overrides = text_new(arena);
    const struct value *of = config->settings.of, *limit = settings_limit(&config->settings);
    for (enum key key = 0; key < KEY_COUNT; key++) {
        bool is_implied =
            (key == KEY_POLICY && limit && of[key].origin.name == limit->origin.name) ||
            (key == KEY_GPU_MEMORY && of[key].origin.name == of[KEY_MAX_PER_GPU].origin.name) ||
            (key == KEY_REPORT && (of[key].origin.name == of[KEY_USAGE].origin.name ||
                                   of[key].origin.name == of[KEY_REPORT_FILE].origin.name));
        if (of[key].origin.layer >= LAYER_VARIABLE && !is_implied)
            text_join(&overrides, " ", of[key].origin.name);
    }
    return (struct cure_target){
        program, config->named_file ? config->named_file : config_user_file_name(arena),
        overrides.data};
}

/* What one key's value means for the others. */
static void add_implied(struct settings *settings)
{
    struct value *of = settings->of;
    if (of[KEY_REPORT_FILE].word == WORD_OTHER && !of[KEY_REPORT].text)
        of[KEY_REPORT] = (struct value){REPORT_JSON, setting_table[KEY_REPORT].words[REPORT_JSON],
                                        of[KEY_REPORT_FILE].origin};
    if (of[KEY_USAGE].word == USAGE_YES && of[KEY_REPORT].word == REPORT_OFF &&
        (of[KEY_USAGE].origin.layer > LAYER_SITE || !settings->site_report_file.text)) {
        of[KEY_REPORT] = (struct value){REPORT_TEXT, setting_table[KEY_REPORT].words[REPORT_TEXT],
                                        of[KEY_USAGE].origin};
        settings->reports_only_end = true;
    }
    if (of[KEY_MAP].text && of[KEY_GPUS_PER_RANK].origin.layer > of[KEY_MAP].origin.layer) {
        settings->overridden_map = of[KEY_MAP];
        of[KEY_MAP] = (struct value){0};
    }
    if (!settings_limit(settings))
        return;
    const struct value *cap = &of[KEY_MAX_PER_GPU];
    if (cap->word == LIMIT_AUTO && of[KEY_GPU_MEMORY].word == LIMIT_NONE &&
        of[KEY_GPU_MEMORY].origin.layer < cap->origin.layer)
        of[KEY_GPU_MEMORY] = *cap;
    struct origin limit = settings_limit(settings)->origin;
    if (!policy_needs_claim(of[KEY_POLICY].word))
        of[KEY_POLICY] = (struct value){POLICY_FIRST_FREE, policy_name(POLICY_FIRST_FREE), limit};
    if (limit.layer > of[KEY_MAP].origin.layer)
        of[KEY_MAP] = (struct value){0};
}

/* Users cannot mend the site's files, so nothing in them is fatal, not even under `strict`. */
static void relay_from_site(struct arena *arena, struct diagnostics *of_site,
                            struct diagnostics *diagnostics)
{
    for (int i = 0; i < of_site->count; i++)
        if (of_site->items[i].level == LEVEL_WARNING)
            of_site->items[i].level = LEVEL_ADVICE;
    struct diagnostic error = of_site->error;
    of_site->error = (struct diagnostic){0};
    diagnostics_merge(diagnostics, of_site);
    if (error.code)
        diagnostics_advise(
            diagnostics, SCOPE_NODE, SITE_MISTAKE_CODE,
            arena_printf(arena, "%s, so that is skipped", error.cause),
            (struct cure){.advice = arena_printf(arena, "this is for the site's staff to mend: %s",
                                                 error.cure.advice)});
    diagnostics_free(of_site);
}

void config_load_site(struct arena *arena, struct config *config, const struct sources *sources,
                      const struct process_names *names, struct diagnostics *diagnostics)
{
    struct settings *settings = &config->settings;
    struct value *of = settings->of;
    struct diagnostics of_site = {0};
    struct string_list files = config_site_files(arena, sources->library_directory, &of_site);
    for (int i = 0; i < files.count; i++)
        apply_file(arena, config, (struct origin){LAYER_SITE, files.items[i], 0}, NULL, names,
                   &of_site);
    relay_from_site(arena, &of_site, diagnostics);

    if (sources->is_for_run || environment_get(FLAGS_VARIABLE)) {
        settings->mentioned[KEY_ENABLE] = 0;
        if (of[KEY_ENABLE].word == ENABLE_OBSERVE)
            of[KEY_ENABLE] = (struct value){ENABLE_YES, "yes", {LAYER_SITE, "gpuaffinity run", 0}};
    }
    /* The site's JSON is written beside the user's report, whose settings start afresh. */
    if (of[KEY_REPORT_FILE].word == WORD_OTHER &&
        (!of[KEY_REPORT].text || of[KEY_REPORT].word == REPORT_JSON)) {
        settings->site_report_file = of[KEY_REPORT_FILE];
        of[KEY_REPORT] = of[KEY_REPORT_FILE] = (struct value){0};
    }
}

void config_load(struct arena *arena, struct config *config, const struct sources *sources,
                 const struct process_names *names, struct diagnostics *diagnostics)
{
    ini_read(arena, built_in_rules, strlen(built_in_rules),
             (struct origin){LAYER_BUILT_IN, "built-in.conf", 0}, names, &config->settings,
             &config->sections, diagnostics);

    if (names->is_out_of_reach)
        settings_set(arena, &config->settings, KEY_METHOD, "mask",
                     (struct origin){LAYER_BUILT_IN, "a static or setuid program", 0}, diagnostics);

    const char *user = user_file(arena);
    const char *named =
        sources->config_flag ? sources->config_flag : environment_get(CONFIG_VARIABLE);
    config_load_site(arena, config, sources, names, diagnostics);
    if (user)
        apply_file(arena, config, (struct origin){LAYER_USER, user, 0}, NULL, names, diagnostics);
    config->named_file = named ? file_absolute_path(arena, named) : NULL;
    if (named)
        apply_file(arena, config, (struct origin){LAYER_NAMED, named, 0},
                   sources->config_flag ? "--config" : CONFIG_VARIABLE, names, diagnostics);

    for (enum key key = 0; key < KEY_COUNT; key++)
        apply_variable(arena, &config->settings, key, diagnostics);
    apply_flags(arena, &config->settings, sources, diagnostics);
    warn_of_misspelt_variables(arena, diagnostics);

    add_implied(&config->settings);
    const struct value *enable = &config->settings.of[KEY_ENABLE];
    if (enable->word == ENABLE_NO &&
        (enable->origin.layer == LAYER_SITE || enable->origin.layer >= LAYER_VARIABLE)) {
        config->excused = *diagnostics;
        *diagnostics = (struct diagnostics){0};
    }
}

bool config_only_observes(const struct settings *settings, bool is_broken_before_program)
{
    return settings->of[KEY_ENABLE].word == ENABLE_OBSERVE ||
           (is_broken_before_program && settings->of[KEY_ENABLE].origin.layer < LAYER_VARIABLE &&
            settings_mention(settings, KEY_ENABLE, ENABLE_OBSERVE));
}
