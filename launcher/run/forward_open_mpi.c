#include "forward_open_mpi.h"

#include "util/environment.h"
#include "util/file.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ENV_LIST "mca_base_env_list"
#define OVERRIDE_FILE "openmpi-mca-params-override.conf"

enum { LARGEST_FILE = 1024 * 1024 };

static const char *prefix_of(const struct launcher_line *line)
{
    return dirname(dirname(file_real_path(line->arena, line->path)));
}

static bool is_before_version_5(const struct launcher_line *line)
{
    return access(arena_printf(line->arena, "%s/bin/orted", prefix_of(line)), F_OK) == 0;
}

static const char *system_file(const struct launcher_line *line, const char *name)
{
    return strcmp(prefix_of(line), "/usr") == 0
               ? arena_printf(line->arena, "/etc/openmpi/%s", name)
               : arena_printf(line->arena, "%s/etc/%s", prefix_of(line), name);
}

/* Without comments. */
static struct string_list lines_of(struct arena *arena, const char *path)
{
    struct text content = text_new(arena);
    file_read(path, LARGEST_FILE, &content);
    struct string_list lines = string_list_split(arena, content.data, "\r\n"), kept = {0};
    for (int i = 0; i < lines.count; i++)
        if (*text_skip_spaces(lines.items[i]) != '#')
            string_list_add(arena, &kept, lines.items[i]);
    return kept;
}

/* Lines are "NAME = VALUE", or in files for --tune "--mca NAME VALUE". */
static const char *parameter_in_file(struct arena *arena, const char *path, const char *name)
{
    struct string_list lines = lines_of(arena, path);
    const char *value = NULL;
    for (int i = 0; i < lines.count; i++) {
        const char *at = strstr(lines.items[i], name);
        if (!at || !strchr(" \t=", at[strlen(name)]))
            continue;
        bool is_flag = *text_skip_spaces(lines.items[i]) == '-';
        at += strlen(name);
        at += strspn(at, " \t=");
        bool is_quoted = *at == '"' || *at == '\'';
        const char quote[] = {*at, '\0'}, *ends = is_quoted ? quote : is_flag ? " \t" : "";
        size_t length = strcspn(at + is_quoted, ends);
        while (!is_quoted && length && text_is_space(at[length - 1]))
            length--;
        value = arena_strndup(arena, at + is_quoted, length);
    }
    return value;
}

static const char *parameter_given(const struct launcher_line *line, const char *name)
{
    const char *value = launcher_line_value(line, name);
    return value ? value : environment_get(arena_printf(line->arena, "OMPI_MCA_%s", name));
}

static const char *tune_files(const struct launcher_line *line)
{
    const char *files = launcher_line_value(line, "-tune --tune");
    return files ? files : parameter_given(line, "mca_base_envar_file_prefix");
}

/* An Open MPI parameter from wherever Open MPI would take it, or NULL. */
static const char *parameter(const struct launcher_line *line, const char *name)
{
    struct arena *arena = line->arena;
    const char *home = environment_get("HOME"),
               *named = parameter_given(line, "mca_base_param_files");
    const char *files[] = {tune_files(line), launcher_line_value(line, "-am --am"),
                           parameter_given(line, "mca_base_param_file_prefix"),
                           named ? named : parameter_given(line, "mca_param_files"),
                           named ? NULL
                                 : arena_printf(arena, "%s/.openmpi/mca-params.conf:%s",
                                                home ? home : "",
                                                system_file(line, "openmpi-mca-params.conf"))};
    const char *value = parameter_in_file(arena, system_file(line, OVERRIDE_FILE), name);
    value = value ? value : parameter_given(line, name);
    for (int i = 0; i < COUNT_OF(files); i++) {
        struct string_list paths = string_list_split(arena, files[i], ",:");
        for (int j = 0; !value && j < paths.count; j++)
            value = parameter_in_file(arena, paths.items[j], name);
    }
    return value;
}

static void forward_by_list(struct launcher_line *line, const char *list)
{
    const char *delimiter = parameter(line, ENV_LIST "_delimiter");
    list = launcher_line_extend(line, list, delimiter ? delimiter : ";");
    if (parameter_in_file(line->arena, system_file(line, OVERRIDE_FILE), ENV_LIST))
        launcher_line_give_up(line, "the site's " OVERRIDE_FILE " fixes " ENV_LIST);
    else if (launcher_line_value(line, ENV_LIST))
        line->words.items[launcher_line_find(line, ENV_LIST) + 1] = list;
    else
        setenv("OMPI_MCA_" ENV_LIST, list, 1);
}

/* Version 4 ignores the command line's -x beside an application file, so it gets a copy of that
 * with the flags on every line. */
static void forward_by_application_file(struct launcher_line *line, int position)
{
    struct string_list lines = lines_of(line->arena, line->words.items[position]);
    struct text copy = text_new(line->arena);
    for (int i = 0; i < lines.count; i++) {
        const char *start = text_skip_spaces(lines.items[i]);
        for (int j = 0; *start && strncmp(start, "//", 2) != 0 && j < line->variables->count; j++)
            text_printf(&copy, "-x %s ", line->variables->items[j]);
        text_printf(&copy, "%s\n", start);
    }
    int descriptor = lines.count ? (int)syscall(SYS_memfd_create, "application", 0) : -1;
    if (descriptor >= 0 && !file_write(descriptor, copy.data))
        line->words.items[position] = arena_printf(line->arena, "/proc/self/fd/%d", descriptor);
    else
        launcher_line_give_up(line, "the application file cannot be read ahead of Open MPI");
}

void forward_open_mpi(struct launcher_line *line)
{
    const char *list = parameter(line, ENV_LIST);
    if (is_before_version_5(line) && list && !launcher_line_find(line, "-x")) {
        forward_by_list(line, list);
    } else if (is_before_version_5(line) && launcher_line_value(line, "-app --app")) {
        forward_by_application_file(line, launcher_line_find(line, "-app --app") + 1);
    } else {
        struct string_list extra = {0};
        for (int i = 0; i < line->variables->count; i++) {
            string_list_add(line->arena, &extra, "-x");
            string_list_add(line->arena, &extra, line->variables->items[i]);
        }
        launcher_line_insert(line, &extra, true);
    }
}
