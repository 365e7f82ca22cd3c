#include "config.h"

#include "environment.h"
#include "file.h"
#include "ini.h"
#include "marker.h"
#include "paths.h"

#include <errno.h>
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

static void apply_variable(struct settings *settings, enum key key, struct notes *notes)
{
    const char *name = settings_variable(notes->arena, key), *text = environment_get(name);
    if (text && *text_skip_spaces(text))
        settings_set(settings, key, text, (struct origin){LAYER_VARIABLE, name, 0}, notes);
}

static void apply_flags(struct settings *settings, const struct sources *sources,
                        struct notes *notes)
{
    for (int i = 0; i < sources->flag_count; i++) {
        const struct flag *flag = &sources->flags[i];
        const char *name = arena_printf(notes->arena, "--%s", setting_table[flag->key].key);
        settings_set(settings, flag->key, flag->text, (struct origin){LAYER_FLAG, name, 0}, notes);
    }
}

bool config_is_switched_off(const struct sources *sources)
{
    struct arena arena = {0};
    struct notes ignored = {.arena = &arena};
    struct settings settings = {0};
    apply_variable(&settings, KEY_ENABLE, &ignored);
    apply_flags(&settings, sources, &ignored);
    arena_free(&arena);
    return settings.of[KEY_ENABLE].word == ENABLE_NO;
}

static bool is_known_variable(struct arena *arena, const char *name)
{
    /* Module systems set the last four for every package. */
    if (text_matches_any(CONFIG_VARIABLE " " MARKER_VARIABLE " " PREFIX "ROOT " PREFIX
                                         "HOME " PREFIX "DIR " PREFIX "VERSION",
                         name))
        return true;
    enum key key = settings_find(name + strlen(PREFIX));
    return key != KEY_COUNT && strcmp(name, settings_variable(arena, key)) == 0;
}

static void warn_of_misspelt_variables(struct notes *notes)
{
    for (char **entry = environ; entry && *entry; entry++) {
        if (!text_starts_alike(*entry, PREFIX, strlen(PREFIX)))
            continue;
        const char *name = arena_strndup(notes->arena, *entry, strcspn(*entry, "="));
        if (!environment_get(name) || is_known_variable(notes->arena, name))
            continue;
        const char *nearest =
            settings_variable(notes->arena, settings_nearest(name + strlen(PREFIX)));
        if (text_distance(name, CONFIG_VARIABLE) < text_distance(name, nearest))
            nearest = CONFIG_VARIABLE;
        notes_add(notes, NOTE_NODE, "%s is no setting and is ignored; did you mean %s?",
                  text_quote(notes->arena, name), nearest);
    }
}

/* `named_by` is NULL for the files that need not exist. */
static void apply_file(struct config *config, struct origin file, const char *named_by,
                       const struct subject *subject, struct notes *notes)
{
    struct text content = text_new(notes->arena);
    int error = file_read(file.name, LARGEST_FILE, &content);
    if (!error) {
        names_add(notes->arena, &config->files, file.name);
        ini_read(content.data, content.length, file, subject, &config->settings, &config->sections,
                 notes);
    } else if (error == EFBIG) {
        notes_fail(notes, "%s: the file is larger than 1 MiB; a config file must be smaller",
                   file.name);
    } else if (named_by) {
        notes_fail(notes, "%s: cannot read %s: %s; name a regular file that every node can read",
                   named_by, text_quote(notes->arena, file.name),
                   error == ESPIPE ? "it is a pipe" : strerror(error));
    } else if (access(file.name, F_OK) == 0) {
        notes_add(notes, NOTE_NODE,
                  "cannot read %s: %s, so its settings do not apply; make it a readable file%s",
                  file.name, strerror(error), error == EMFILE ? " or raise ulimit -n" : "");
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
        if (access(moved, F_OK) == 0)
            return moved;
    }
    return SYSCONFDIR "/" FILE_NAME;
}

static const char *user_file(struct arena *arena)
{
    /* A relative directory would make the working directory count. */
    const char *xdg = environment_get("XDG_CONFIG_HOME"), *home = environment_get("HOME");
    if (xdg && *xdg == '/')
        return arena_printf(arena, "%s/" FILE_NAME, xdg);
    return home && *home == '/' ? arena_printf(arena, "%s/.config/" FILE_NAME, home) : NULL;
}

void config_load(struct config *config, const struct sources *sources,
                 const struct subject *subject, struct notes *notes)
{
    ini_read(built_in_rules, strlen(built_in_rules),
             (struct origin){LAYER_BUILT_IN, "built-in.conf", 0}, subject, &config->settings,
             &config->sections, notes);

    const char *site = site_file(notes->arena, sources->library_directory);
    const char *user = user_file(notes->arena);
    const char *named =
        sources->config_flag ? sources->config_flag : environment_get(CONFIG_VARIABLE);
    apply_file(config, (struct origin){LAYER_SITE, site, 0}, NULL, subject, notes);
    if (user)
        apply_file(config, (struct origin){LAYER_USER, user, 0}, NULL, subject, notes);
    if (named)
        apply_file(config, (struct origin){LAYER_USER, named, 0},
                   sources->config_flag ? "--config" : CONFIG_VARIABLE, subject, notes);

    for (enum key key = 0; key < KEY_COUNT; key++)
        apply_variable(&config->settings, key, notes);
    apply_flags(&config->settings, sources, notes);
    warn_of_misspelt_variables(notes);
}
