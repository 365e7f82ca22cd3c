#include "script_scan.h"

#include "ancestor.h"
#include "config/list.h"
#include "config/process_names.h"
#include "util/environment.h"
#include "util/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_SCRIPT = 4 * 1024 * 1024, MOST_WORDS = 64, MOST_SCRIPTS = 16, LOOK_BEHIND = 200 };

static bool is_name_character(char c)
{
    return text_is_digit(c) || list_variable_length((char[]){c, '\0'});
}

/* What precedes the name in its statement. */
static const char *lead_of(struct arena *arena, const char *line, const char *name)
{
    const char *start = name;
    while (start > line && name - start < LOOK_BEHIND && !strchr(";&|", start[-1]))
        start--;
    return arena_strndup(arena, start, name - start);
}

/* `lead` and `rest` are the text before and after the variable's name. */
static bool is_assignment(const char *lead, const char *rest)
{
    if (text_matches_any("*echo[[:space:]]* *print[f[:space:](]* *$ *${", lead))
        return false;
    if (text_matches_any(
            "*[sp][eu]tenv[[:space:](]* *setdefault(? *set[[:space:]]*env( *-env? *-genv?", lead))
        return true;
    bool is_quoted = *rest == '"' || *rest == '\'';
    rest += strspn(rest, "\"'\\]} \t");
    if (*rest == ':') /* a key in a dictionary, unless a condition ends here */
        return is_quoted && *text_skip_spaces(rest + 1);
    if (rest[0] != '=' || rest[1] == '=')
        return false;
    /* Handing the value on as it is, as to a container, changes nothing. */
    rest += 1 + strspn(rest + 1, "\"${");
    return strncmp(rest, VISIBLE_VARIABLE, strlen(VISIBLE_VARIABLE)) != 0 ||
           !strchr("\"} \t;", rest[strlen(VISIBLE_VARIABLE)]);
}

static void scan_line(struct arena *arena, char *line, bool *has_read, struct script_habits *habits)
{
    for (char *at = line; *at; at++) {
        if (*at == '#' && (at == line || text_is_space(at[-1]))) {
            *at = '\0';
            break;
        }
    }
    habits->starts_mps |= strstr(line, "nvidia-cuda-mps-control") != NULL;
    bool assigns = false;
    for (const char *name = line; (name = strstr(name, VISIBLE_VARIABLE)); name++) {
        const char *rest = name + strlen(VISIBLE_VARIABLE);
        if ((name > line && is_name_character(name[-1])) || is_name_character(*rest))
            continue;
        const char *lead = lead_of(arena, line, name);
        assigns |= is_assignment(lead, rest);
        bool is_only_printed = text_matches_any("*echo*", lead) && !strchr(rest, '|');
        *has_read |= text_matches_any("*$ *${ *${#", lead) && !is_only_printed;
    }
    habits->derives_list |= assigns && *has_read && !habits->assigns;
    habits->assigns |= assigns;
}

static void scan_text(struct arena *arena, const char *text, struct script_habits *habits)
{
    bool has_read = false;
    for (char *rest = arena_strdup(arena, text); rest;)
        scan_line(arena, strsep(&rest, "\n"), &has_read, habits);
}

/* Empty for anything but a regular file. */
static const char *read_script(struct arena *arena, const char *path)
{
    struct text content = text_new(arena);
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                   file_read(path, LARGEST_SCRIPT, &content) == 0
               ? content.data
               : "";
}

/* Where the string that starts at `at` ends, or NULL if the quote starts none. */
static char *end_of_string(char *at)
{
    size_t quotes = at[1] == at[0] && at[2] == at[0] ? 3 : 1;
    for (char *end = at + quotes; *end && (quotes > 1 || *end != '\n'); end++) {
        if (strncmp(end, at, quotes) == 0)
            return end + quotes;
        end += *end == '\\' && end[1];
    }
    return NULL;
}

/* Outside shells, text in a string is no statement. The variable's bare name stays, as the key that
 * it is. */
static const char *without_strings(struct arena *arena, const char *code)
{
    char *copy = arena_strdup(arena, code);
    for (char *at = copy; *at;) {
        char *end = *at == '#'           ? at + strcspn(at, "\n")
                    : strchr("\"'", *at) ? end_of_string(at)
                                         : NULL;
        bool is_key = end && *at != '#' && (size_t)(end - at) == sizeof VISIBLE_VARIABLE + 1 &&
                      strncmp(at + 1, VISIBLE_VARIABLE, strlen(VISIBLE_VARIABLE)) == 0;
        if (end && !is_key)
            memset(at, *at == '#' ? ' ' : '"', end - at);
        at = end ? end : at + 1;
    }
    return copy;
}

static void scan_content(struct arena *arena, const char *content, bool is_shell,
                         struct script_habits *habits)
{
    if (strstr(content, VISIBLE_VARIABLE) || strstr(content, "mps-control"))
        scan_text(arena, is_shell ? content : without_strings(arena, content), habits);
}

/* False too for a file that cannot be read. */
static bool is_text(const char *path)
{
    char start[4] = "";
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    bool is_text = read(descriptor, start, sizeof start) == sizeof start &&
                   memcmp(start, "\177ELF", sizeof start) != 0;
    close(descriptor);
    return is_text;
}

/* What a shell script sources or hands over to. A path with variables is looked for beside it. */
static void add_called_scripts(struct arena *arena, const char *path, const char *content,
                               struct string_list *scripts)
{
    struct string_list lines = string_list_split(arena, content, "\n;&|");
    for (int i = 0; i < lines.count && scripts->count < MOST_SCRIPTS; i++) {
        struct string_list words = string_list_split(arena, lines.items[i], " \t\r\"'");
        bool is_keyword = words.count > 1 && text_matches_any(". source exec", words.items[0]);
        for (int j = is_keyword; j < words.count && *words.items[0] != '#'; j++) {
            const char *word = words.items[j];
            bool is_in_substitution = text_matches_any("$(* `* $0 ${BASH_SOURCE*", word);
            if (is_in_substitution && j + 1 < words.count && !strchr(word, '/'))
                continue;
            const char *called =
                !strchr(word, '/') ? (is_keyword ? file_find_program(arena, word) : NULL)
                : strpbrk(word, "$)`")
                    ? arena_printf(arena, "%.*s%s", (int)(text_file_name(path) - path), path,
                                   text_file_name(word))
                    : word;
            called = called || !is_keyword ? called : word;
            if (called && is_text(called))
                string_list_add(arena, scripts, called);
            break;
        }
    }
}

static void scan_file(const char *path, bool is_shell, struct script_habits *habits)
{
    struct arena scratch = {0};
    struct string_list scripts = {0};
    string_list_add(&scratch, &scripts, path);
    for (int i = 0; i < scripts.count; i++) {
        const char *content = read_script(&scratch, scripts.items[i]);
        const char *first_line = arena_strndup(&scratch, content, strcspn(content, "\n"));
        is_shell = text_matches_any("#!*", first_line)
                       ? text_matches_any("*sh *sh[[:space:]]*", first_line)
                       : is_shell || i > 0;
        scan_content(&scratch, content, is_shell, habits);
        if (is_shell)
            add_called_scripts(&scratch, scripts.items[i], content, &scripts);
    }
    arena_free(&scratch);
}

void script_scan_interpreted(struct arena *arena, const char *const *argv,
                             struct script_habits *habits)
{
    const char *script = argv ? process_names_script(argv) : NULL;
    if (!script)
        return;
    bool is_shell = process_names_is_shell(argv[0]);
    scan_content(arena, script, is_shell, habits);
    scan_file(script, is_shell, habits);
    scan_file(arena_printf(arena, "%s.py", script), false, habits); /* for python -m */
}

void script_scan_command(struct arena *arena, const char *const *argv, struct script_habits *habits)
{
    for (int i = 0; argv[i] && i < MOST_WORDS; i++) {
        bool follows_flag = i && text_matches_any("-env -genv", argv[i - 1]);
        scan_text(arena, follows_flag ? arena_printf(arena, "-env %s", argv[i]) : argv[i], habits);
        script_scan_interpreted(arena, argv + i, habits);
        /* The words of `sh -c CODE` may name scripts too. */
        struct string_list words = string_list_split(arena, argv[i], " \t\n;\"'");
        string_list_add(arena, &words, argv[i]);
        for (int j = words.count == 2; j < words.count && j < MOST_WORDS; j++) {
            const char *program = file_find_program(arena, words.items[j]);
            if (program && is_text(program))
                scan_file(program, true, habits);
        }
    }
}

bool script_scan_ancestors(struct arena *arena, int pid)
{
    struct script_habits habits = {0};
    if (pid == getpid() || !ancestor_leads_to(arena, getppid(), pid))
        return false;
    for (struct ancestor ancestor = ancestor_start(getppid());
         ancestor.status.id.pid != pid && ancestor_next(arena, &ancestor);)
        script_scan_command(arena, procfs_strings(arena, ancestor.status.id.pid, "cmdline").items,
                            &habits);
    return habits.assigns;
}

void script_note_wrapper(struct arena *arena, const char *wrapper, struct diagnostics *diagnostics)
{
    diagnostics_note(diagnostics, "script-guess",
                     arena_printf(arena,
                                  "by its text, %s sets or needs " VISIBLE_VARIABLE
                                  ", so behind per-rank 'run' the list is left to it",
                                  text_quote(arena, wrapper ? wrapper : "")),
                     NULL);
}

void script_note_main(struct arena *arena, const char *script, struct diagnostics *diagnostics)
{
    diagnostics_note(diagnostics, "script-guess",
                     arena_printf(arena,
                                  "by its text, %s sets " VISIBLE_VARIABLE
                                  ", so an MPI that asks before then gets no context",
                                  text_quote(arena, script)),
                     NULL);
}
