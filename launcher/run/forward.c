#include "forward.h"

#include "forward_open_mpi.h"
#include "util/environment.h"
#include "util/file.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Hydra drops variables on the word of flags, of HYDRA_ENV, and of files that hold flags. */
static bool hydra_may_drop(const struct launcher_line *line)
{
    const char *home = environment_get("HOME");
    return launcher_line_find(line,
                              "-*envnone -*envlist -*envlist=* -*envexcl -*envuser -*configfile") ||
           environment_get("HYDRA_ENV") || environment_get("I_MPI_HYDRA_ENV") ||
           environment_get("HYDRA_CONFIG_FILE") ||
           (home && access(arena_printf(line->arena, "%s/.mpiexec.hydra.conf", home), F_OK) == 0);
}

/* FLAG NAME VALUE for each variable, but for those that the user gives through one of the flags
 * in the pattern: that value stands, and Hydra refuses a name twice. */
static struct string_list by_value(const struct launcher_line *line, const char *flag,
                                   const char *user_flags)
{
    struct string_list words = {0};
    for (int i = 0; i < line->variables->count; i++) {
        const char *name = line->variables->items[i];
        int given = launcher_line_find(line, arena_printf(line->arena, "%s %s=*", name, name));
        if (given && text_matches_any(user_flags, line->words.items[given - 1]))
            continue;
        string_list_add(line->arena, &words, flag);
        string_list_add(line->arena, &words, name);
        string_list_add(line->arena, &words, getenv(name));
    }
    return words;
}

/* A variable that is given by value gets past any list. In Intel MPI, a list for one program
 * yields only to a value for that program. */
static void forward_hydra(struct launcher_line *line)
{
    struct string_list for_job = by_value(line, "-genv", "-genv --genv");
    if (launcher_line_find(line, "-envnone --envnone -envlist* --envlist* -*configfile")) {
        struct string_list for_program = by_value(line, "-env", "-*env");
        launcher_line_insert(line, &for_program, true);
    }
    launcher_line_insert(line, &for_job, false);
}

/* HPE's PALS has two of Hydra's flags, but takes a variable as one word. */
static void forward_pals(struct launcher_line *line)
{
    struct string_list words = {0}, pairs = by_value(line, "--env", "--env");
    for (const char **pair = pairs.items; pair < pairs.items + pairs.count; pair += 3) {
        string_list_add(line->arena, &words, pair[0]);
        string_list_add(line->arena, &words, arena_printf(line->arena, "%s=%s", pair[1], pair[2]));
    }
    launcher_line_insert(line, &words, true);
}

/* Flags that a launcher does not know would end the job, so its files must tell what it is. */
static void forward_mpiexec(struct launcher_line *line)
{
    char *real = file_real_path(line->arena, line->path);
    bool has_common_flag = launcher_line_find(line, "--envnone --envlist --envlist=*"),
         is_pals = text_matches_any("*/pals/* */pals-*/* */cray-pals*/*", real);
    const char *proxy = arena_printf(line->arena, "%s/hydra_pmi_proxy", dirname(real));
    if (is_pals && has_common_flag)
        forward_pals(line);
    else if (has_common_flag && access(proxy, X_OK) != 0)
        launcher_line_give_up(line, "a flag of this launcher limits the variables");
    else if (!is_pals && hydra_may_drop(line))
        forward_hydra(line);
}

static const char *extended_export(const struct launcher_line *line, const char *list)
{
    struct string_list items = string_list_split(line->arena, list, ",");
    for (int i = 0; i < items.count; i++)
        if (text_alike(items.items[i], "ALL"))
            return list;
    /* For sbatch, any list also loads the user's login environment, which NIL is there to avoid. */
    if (text_alike(list, "NIL") && text_same(text_file_name(line->path), "sbatch")) {
        launcher_line_give_up(line, "--export=NIL passes no variable");
        return list;
    }
    return launcher_line_extend(
        line, text_alike(list, "NONE") || text_alike(list, "NIL") ? "" : list, ",");
}

/* Each part of a heterogeneous job has its own --export, and variables stand in for a
 * missing one. */
static void forward_slurm(struct launcher_line *line)
{
    static const char *const defaults[] = {"SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV", "SBATCH_EXPORT"};
    const char **words = line->words.items;
    for (int i = 1; i < line->words.count; i++) {
        if (line->is_option[i] && text_matches_any("--export=*", words[i]))
            words[i] = arena_printf(line->arena, "--export=%s",
                                    extended_export(line, strchr(words[i], '=') + 1));
        else if (line->is_option[i - 1] && text_same(words[i - 1], "--export"))
            words[i] = extended_export(line, words[i]);
    }
    for (int i = 0; i < COUNT_OF(defaults); i++)
        if (environment_get(defaults[i]))
            setenv(defaults[i], extended_export(line, environment_get(defaults[i])), 1);
    if (launcher_line_find(line, "--export-file*"))
        launcher_line_give_up(line, "--export-file replaces the environment");
}

/* The lists of the --export directives, as sbatch reads them: up to the first command, the last for
 * each part of a heterogeneous job. A part with none has "ALL". */
static struct string_list export_directives(struct arena *arena, const char *script)
{
    struct string_list lines = string_list_split(arena, script, "\n"), lists = {0};
    string_list_add(arena, &lists, "ALL");
    for (int i = 0; i < lines.count && strchr("#", *text_skip_spaces(lines.items[i])); i++) {
        struct string_list words = string_list_split(arena, lines.items[i], " \t\r\"'");
        for (int j = 1; text_matches_any("#SBATCH*", lines.items[i]) && j < words.count &&
                        *words.items[j] != '#';
             j++) {
            if (text_alike(words.items[j], "hetjob") || text_alike(words.items[j], "packjob"))
                string_list_add(arena, &lists, "ALL");
            else if (text_matches_any("--export=*", words.items[j]))
                lists.items[lists.count - 1] = strchr(words.items[j], '=') + 1;
            else if (text_same(words.items[j - 1], "--export"))
                lists.items[lists.count - 1] = words.items[j];
        }
    }
    return lists;
}

/* A script's own "#SBATCH --export" yields to a flag or variable. */
static void forward_past_directive(struct launcher_line *line)
{
    enum { LARGEST_SCRIPT = 4 * 1024 * 1024 };
    if (launcher_line_find(line, "--export --export=*") || environment_get("SBATCH_EXPORT"))
        return;
    for (int i = 1; i < line->words.count; i++) {
        struct text script = text_new(line->arena);
        if (*line->words.items[i] == '-' ||
            file_read(line->words.items[i], LARGEST_SCRIPT, &script) ||
            strncmp(script.data, "#!", 2) != 0)
            continue;
        struct string_list lists = export_directives(line->arena, script.data);
        bool are_alike = true;
        for (int j = 1; j < lists.count; j++)
            are_alike &= text_same(lists.items[j], lists.items[0]);
        if (!are_alike) /* the variable would hold for all of them */
            launcher_line_give_up(line, "the parts of this job have --export lists of their own");
        else if (!text_same(lists.items[0], "ALL"))
            setenv("SBATCH_EXPORT", extended_export(line, lists.items[0]), 1);
        return;
    }
}

static bool flux_may_drop(const struct launcher_line *line)
{
    bool may_drop = launcher_line_find(line, "--env-remove* --env-file* --env=[-^]*");
    for (int i = 2; i < line->words.count; i++)
        may_drop |= line->is_option[i - 1] && text_same(line->words.items[i - 1], "--env") &&
                    text_matches_any("[-^]*", line->words.items[i]);
    return may_drop;
}

const char **forward_command(struct arena *arena, const char *path, const char *const *argv,
                             const struct string_list *variables, struct diagnostics *diagnostics)
{
    struct launcher_line line = {
        .arena = arena, .path = path, .variables = variables, .diagnostics = diagnostics};
    do
        string_list_add(arena, &line.words, *argv);
    while (*++argv);
    launcher_line_split(&line);

    const char *name = text_file_name(path);
    if (launcher_line_is_open_mpi(arena, path)) {
        forward_open_mpi(&line);
    } else if (text_matches_any("srun sbatch", name)) {
        forward_slurm(&line);
        if (text_same(name, "sbatch"))
            forward_past_directive(&line);
    } else if (text_same(name, "mpirun_rsh")) {
        if (!launcher_line_find(&line, "-export*"))
            launcher_line_insert(&line, &(struct string_list){(const char *[]){"-export"}, 1},
                                 false);
    } else if (text_same(name, "flux")) {
        if (flux_may_drop(&line))
            launcher_line_give_up(&line, "a rule of this command removes variables");
    } else if (text_matches_any("mpirun* mpiexec*", name)) {
        forward_mpiexec(&line);
    }
    string_list_add(arena, &line.words, NULL);
    return line.words.items;
}
