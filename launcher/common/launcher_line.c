#include "launcher_line.h"

#include "util/file.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

static bool is_separator(const struct launcher_line *line, int position)
{
    return strcmp(line->words.items[position], ":") == 0;
}

/* Slurm's flags nearly all take a value, so its switches are the shorter list. */
static bool is_slurm_value(const char *command, const char *flag)
{
    static const char switches[] =
        "--async --bcast --bell --compress --consolidate-segments --contiguous --debugger-test "
        "--disable-status --exact --exclusive --external --external-launcher --get-user-env "
        "--gres-enforce-binding --hold --ignore-pbs --immediate --interactive --kill-command "
        "--kill-on-bad-exit --label --multi-prog --nice --no-* --oom-kill-step --overcommit "
        "--overlap --oversubscribe --parsable --preserve-env --propagate --pty --quiet "
        "--quit-on-interrupt --reboot --requeue --resv-ports --send-libs --spread-* --stepmgr "
        "--test-only --unbuffered --use-min-nodes --verbose --wait-for-children --whole --x11 --";
    if (text_matches_any("--wait -W", flag)) /* which takes seconds there, and else nothing */
        return text_same(command, "srun");
    if (flag[1] == '-')
        return !strchr(flag, '=') && !text_matches_any(switches, flag);
    flag += 1 + strspn(flag + 1, "EHOQXZlsuv");
    return *flag && !flag[1] && !strchr("IKkW", *flag);
}

/* Whether the word belongs to the flag before it. MPI launchers have too many flags to know them
 * all, but only those that take a name can be mistaken for a program. */
static bool is_value(const struct launcher_line *line, int position)
{
    static const char takes_a_name[] =
        "-x -*-by -*-to -*-b -host -H -hosts --host* -*file -f -J --job-name -p -*launcher* "
        "-*bootstrap* -*mca -*env -*envlist "
        "-*prolog -*epilog -*wdir -*wd -*path -*prefix -*app -*tune -am -*-filename -*-pattern "
        "-*output -*display -*personality "
        "-*pset -*preload-files -*iface -*rmk -*demux -*topolib -*nameserver -*membind -*localhost "
        "-q --queue --bank -*debugger";
    const char **words = line->words.items;
    if (text_matches_any("srun sbatch salloc", text_file_name(line->path)))
        return *words[position - 1] == '-' &&
               is_slurm_value(text_file_name(line->path), words[position - 1]);
    return text_matches_any(takes_a_name, words[position - 1]) ||
           (position > 2 && text_matches_any("-*mca -genv -env", words[position - 2]) &&
            !strchr(words[position - 1], '='));
}

void launcher_line_split(struct launcher_line *line)
{
    const char **words = line->words.items;
    bool in_options = true, moves = false;
    line->is_option = arena_alloc(line->arena, line->words.count, sizeof(bool));
    for (int i = 1; i < line->words.count; i++) {
        in_options |= is_separator(line, i);
        moves |= in_options &&
                 text_matches_any("-wd* --wd* -gwdir -D* --chdir* --cwd* -*path", words[i]);
        bool may_be_program =
            in_options && *words[i] != '-' && !is_separator(line, i) && !is_value(line, i);
        const char *program = may_be_program ? file_find_program(line->arena, words[i]) : NULL;
        if (program && strchr(words[i], '/') && !moves)
            words[i] = program;
        in_options &= !program;
        line->is_option[i] = in_options;
    }
}

int launcher_line_find(const struct launcher_line *line, const char *patterns)
{
    int found = 0;
    for (int i = 1; i < line->words.count; i++)
        if (line->is_option[i] && text_matches_any(patterns, line->words.items[i]))
            found = i;
    return found;
}

const char *launcher_line_value(const struct launcher_line *line, const char *patterns)
{
    int position = launcher_line_find(line, patterns);
    return position && position + 1 < line->words.count ? line->words.items[position + 1] : NULL;
}

void launcher_line_insert(struct launcher_line *line, const struct string_list *extra,
                          bool each_part)
{
    struct string_list words = {0};
    for (int i = 0; i < line->words.count; i++) {
        string_list_add(line->arena, &words, line->words.items[i]);
        for (int j = 0; (i == 0 || (each_part && is_separator(line, i))) && j < extra->count; j++)
            string_list_add(line->arena, &words, extra->items[j]);
    }
    line->words = words;
    launcher_line_split(line);
}

const char *launcher_line_extend(const struct launcher_line *line, const char *list,
                                 const char *separator)
{
    struct text text = text_new(line->arena);
    text_add(&text, list);
    for (int i = 0; i < line->variables->count; i++)
        text_join(&text, separator, line->variables->items[i]);
    return text.data;
}

void launcher_line_give_up(const struct launcher_line *line, const char *reason)
{
    diagnostics_warn(
        line->diagnostics, SCOPE_RANK, "not-forwarded",
        arena_printf(line->arena,
                     "%s, so ranks on other nodes may not get the library or its settings", reason),
        "put 'gpuaffinity run' in front of the program instead of the launcher");
}

bool launcher_line_is_open_mpi(struct arena *arena, const char *path)
{
    char *real = file_real_path(arena, path);
    if (text_matches_any("orterun prterun prte mpi*.openmpi", text_file_name(real)))
        return true;
    return text_matches_any("mpirun mpiexec oshrun", text_file_name(real)) &&
           access(arena_printf(arena, "%s/ompi_info", dirname(real)), X_OK) == 0;
}

struct launcher_line *launcher_line_parts(struct arena *arena, const char *const *words, int *count)
{
    struct launcher_line *parts = NULL;
    *count = 0;
    for (const char *launcher = *words; *words;) {
        struct launcher_line part = {.arena = arena, .path = launcher};
        do
            string_list_add(arena, &part.words, *words++);
        while (*words && strcmp(*words, ":") != 0);
        launcher_line_split(&part);
        ARENA_PUSH(arena, parts, *count, part);
    }
    return parts;
}

int launcher_line_program(const struct launcher_line *part)
{
    int position = 1;
    while (position < part->words.count && part->is_option[position])
        position++;
    return position;
}

int launcher_line_number(const struct launcher_line *part, const char *flags)
{
    int number = 0;
    for (int i = 1; i < part->words.count && part->is_option[i]; i++) {
        const char *word = part->words.items[i], *value = word + strcspn(word, "=0123456789");
        if (!text_matches_any(flags, arena_strndup(part->arena, word, value - word)))
            continue;
        value = *value                      ? value + (*value == '=')
                : i + 1 < part->words.count ? part->words.items[i + 1]
                                            : "";
        value = strrchr(value, ':') ? strrchr(value, ':') + 1 : value;
        text_take_number(&value, &number);
    }
    return number;
}

/* -N counts nodes for Slurm, and the ranks on each for Open MPI. */
struct launch_size launcher_line_size(const struct launcher_line *part)
{
    bool is_slurm = text_same(text_file_name(part->path), "srun");
    return (struct launch_size){
        launcher_line_number(part, is_slurm ? "-n --ntasks" : "-n --n -*np"),
        launcher_line_number(part,
                             is_slurm ? "--*tasks-per-node" : "-N -*ppn -*npernode -*perhost"),
        is_slurm ? launcher_line_number(part, "-N --nodes") : 0};
}

int launch_size_on_node(struct launch_size size)
{
    if (size.per_node)
        return size.ranks && size.ranks < size.per_node ? size.ranks : size.per_node;
    return size.nodes && size.ranks ? (size.ranks - 1) / size.nodes + 1 : size.ranks;
}
