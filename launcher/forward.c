#include "forward.h"

#include "executable.h"
#include "util/environment.h"
#include "util/file.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ENV_LIST "mca_base_env_list"

struct line {
    struct arena *arena;
    struct string_list words;
    bool *is_option; /* false for the programs and their arguments */
    const struct string_list *variables;
};

static char *real_path(struct arena *arena, const char *path)
{
    char *real = arena_alloc(arena, PATH_MAX, 1);
    return realpath(path, real) ? real : arena_strndup(arena, path, PATH_MAX);
}

bool forward_is_open_mpi(struct arena *arena, const char *path)
{
    char *real = real_path(arena, path);
    if (text_matches_any("orterun prterun prte mpi*.openmpi", text_file_name(real)))
        return true;
    return text_matches_any("mpirun mpiexec oshrun", text_file_name(real)) &&
           access(arena_printf(arena, "%s/ompi_info", dirname(real)), X_OK) == 0;
}

static bool is_separator(const char *word)
{
    return strcmp(word, ":") == 0;
}

/* Launchers have too many flags to know which take a value, so the program is the first word of
 * each segment that names an executable and follows no flag known to take a name. */
static void find_programs(struct line *line)
{
    const char *takes_a_name = "-x -*-by -*-to -*-b -host -H --host* -*file -f -J --job-name -p "
                               "-*launcher* -*bootstrap* -*mca -*env -*prolog -*epilog";
    const char **words = line->words.items;
    bool in_options = true, moves = false;
    line->is_option = arena_alloc(line->arena, line->words.count, sizeof(bool));
    for (int i = 1; i < line->words.count; i++) {
        in_options |= is_separator(words[i]);
        moves |= in_options &&
                 text_matches_any("-wd* --wd* -gwdir -D* --chdir* --cwd* -*path", words[i]);
        bool is_value = text_matches_any(takes_a_name, words[i - 1]) ||
                        (i > 2 && text_matches_any("-*mca -genv -env", words[i - 2]));
        const char *program = in_options && *words[i] != '-' && !is_value
                                  ? executable_find(line->arena, words[i])
                                  : NULL;
        if (program && strchr(words[i], '/') && !moves)
            words[i] = program;
        in_options &= !program;
        line->is_option[i] = in_options;
    }
}

/* The place of the launcher's last flag that matches, or 0. */
static int find_flag(const struct line *line, const char *patterns)
{
    int found = 0;
    for (int i = 1; i < line->words.count; i++)
        if (line->is_option[i] && text_matches_any(patterns, line->words.items[i]))
            found = i;
    return found;
}

/* Puts `extra` after the launcher's name, and after each colon if `each_segment`. */
static void insert(struct line *line, const struct string_list *extra, bool each_segment)
{
    struct string_list words = {0};
    for (int i = 0; i < line->words.count; i++) {
        string_list_add(line->arena, &words, line->words.items[i]);
        if (i == 0 || (each_segment && is_separator(line->words.items[i])))
            for (int j = 0; j < extra->count; j++)
                string_list_add(line->arena, &words, extra->items[j]);
    }
    line->words = words;
}

static const char *extended(const struct line *line, const char *list, const char *separator)
{
    struct text text = text_new(line->arena);
    text_add(&text, list);
    for (int i = 0; i < line->variables->count; i++)
        text_join(&text, separator, line->variables->items[i]);
    return text.data;
}

/* The place of an Open MPI parameter's value on the command line, or 0. */
static int find_parameter(const struct line *line, const char *name)
{
    int place = find_flag(line, name);
    return place && place + 1 < line->words.count ? place + 1 : 0;
}

static const char *parameter_in_file(struct arena *arena, const char *path, const char *name)
{
    enum { LARGEST_FILE = 1024 * 1024 };
    struct text content = text_new(arena);
    const char *value = NULL;
    file_read(path, LARGEST_FILE, &content);
    for (char *rest = content.data; rest;) {
        const char *at = text_skip_spaces(strsep(&rest, "\r\n"));
        if (strncmp(at, name, strlen(name)) == 0 &&
            *(at = text_skip_spaces(at + strlen(name))) == '=') {
            at += 1 + strspn(at + 1, " \t\"");
            size_t length = strcspn(at, "\"");
            while (length && text_is_space(at[length - 1]))
                length--;
            value = arena_strndup(arena, at, length);
        }
    }
    return value;
}

/* An Open MPI parameter from wherever Open MPI would take it, or NULL. */
static const char *parameter(const struct line *line, const char *launcher, const char *name)
{
    struct arena *arena = line->arena;
    int place = find_parameter(line, name);
    const char *value = place ? line->words.items[place]
                              : environment_get(arena_printf(arena, "OMPI_MCA_%s", name));
    const char *home = environment_get("HOME"),
               *prefix = dirname(dirname(real_path(arena, launcher)));
    const char *files[] = {
        arena_printf(arena, "%s/.openmpi/mca-params.conf", home ? home : ""),
        strcmp(prefix, "/usr") == 0 ? "/etc/openmpi/openmpi-mca-params.conf"
                                    : arena_printf(arena, "%s/etc/openmpi-mca-params.conf", prefix),
    };
    for (int i = 0; !value && i < COUNT_OF(files); i++)
        value = parameter_in_file(arena, files[i], name);
    return value;
}

/* Version 4 aborts if -x meets mca_base_env_list, and applies -x to one program only. */
static void forward_open_mpi(struct line *line, const char *launcher)
{
    const char *list = parameter(line, launcher, ENV_LIST);
    if (list && !find_flag(line, "-x")) {
        const char *delimiter = parameter(line, launcher, ENV_LIST "_delimiter");
        int place = find_parameter(line, ENV_LIST);
        list = extended(line, list, delimiter ? delimiter : ";");
        if (place)
            line->words.items[place] = list;
        else
            setenv("OMPI_MCA_" ENV_LIST, list, 1);
        return;
    }
    struct string_list extra = {0};
    for (int i = 0; i < line->variables->count; i++) {
        string_list_add(line->arena, &extra, "-x");
        string_list_add(line->arena, &extra, line->variables->items[i]);
    }
    insert(line, &extra, true);
}

static void forward_hydra(struct line *line)
{
    if (!find_flag(line, "-genvnone -genvlist -envnone -envlist"))
        return;
    struct string_list extra = {0};
    for (int i = 0; i < line->variables->count; i++) {
        string_list_add(line->arena, &extra, "-genv");
        string_list_add(line->arena, &extra, line->variables->items[i]);
        string_list_add(line->arena, &extra, getenv(line->variables->items[i]));
    }
    insert(line, &extra, false);
}

static const char *extended_export(const struct line *line, const char *list)
{
    if (text_alike(list, "ALL") || text_starts_alike(list, "ALL,", strlen("ALL,")))
        return list;
    return extended(line, text_alike(list, "NONE") ? "" : list, ",");
}

static void forward_slurm(struct line *line)
{
    const char **words = line->words.items;
    int joined = find_flag(line, "--export=*"), apart = find_flag(line, "--export");
    const char *inherited = environment_get("SLURM_EXPORT_ENV");
    if (joined > apart)
        words[joined] = arena_printf(line->arena, "--export=%s",
                                     extended_export(line, strchr(words[joined], '=') + 1));
    else if (apart && apart + 1 < line->words.count)
        words[apart + 1] = extended_export(line, words[apart + 1]);
    else if (inherited)
        setenv("SLURM_EXPORT_ENV", extended_export(line, inherited), 1);
}

const char **forward_command(struct arena *arena, const char *path, const char *const *argv,
                             const struct string_list *variables)
{
    struct line line = {.arena = arena, .variables = variables};
    do
        string_list_add(arena, &line.words, *argv);
    while (*++argv);
    find_programs(&line);

    const char *name = text_file_name(path);
    if (forward_is_open_mpi(arena, path))
        forward_open_mpi(&line, path);
    else if (text_matches_any("srun sbatch", name))
        forward_slurm(&line);
    else if (strcmp(name, "mpirun_rsh") == 0 && !find_flag(&line, "-export*"))
        insert(&line, &(struct string_list){(const char *[]){"-export"}, 1}, false);
    else
        forward_hydra(&line);
    string_list_add(arena, &line.words, NULL);
    return line.words.items;
}
