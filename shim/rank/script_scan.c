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

enum { LARGEST_SCRIPT = 4 * 1024 * 1024, MOST_WORDS = 64, LOOK_BEHIND = 200 };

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

void script_scan_text(struct arena *arena, const char *text, struct script_habits *habits)
{
    bool has_read = false;
    for (char *rest = arena_strdup(arena, text); rest;)
        scan_line(arena, strsep(&rest, "\n"), &has_read, habits);
}

static void scan_file(const char *path, struct script_habits *habits)
{
    struct arena scratch = {0};
    struct text content = text_new(&scratch);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        file_read(path, LARGEST_SCRIPT, &content) == 0 &&
        (strstr(content.data, VISIBLE_VARIABLE) || strstr(content.data, "mps-control")))
        script_scan_text(&scratch, content.data, habits);
    arena_free(&scratch);
}

static bool is_binary(const char *path)
{
    char start[4] = "";
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return true;
    bool is_elf = read(descriptor, start, sizeof start) == sizeof start &&
                  memcmp(start, "\177ELF", sizeof start) == 0;
    close(descriptor);
    return is_elf;
}

void script_scan_interpreted(struct arena *arena, const char *const *argv,
                             struct script_habits *habits)
{
    const char *script = argv ? process_names_script(argv) : NULL;
    if (!script)
        return;
    script_scan_text(arena, script, habits);
    scan_file(script, habits);
}

void script_scan_command(struct arena *arena, const char *const *argv, struct script_habits *habits)
{
    for (int i = 0; argv[i] && i < MOST_WORDS; i++) {
        bool follows_flag = i && text_matches_any("-env -genv", argv[i - 1]);
        script_scan_text(arena, follows_flag ? arena_printf(arena, "-env %s", argv[i]) : argv[i],
                         habits);
        script_scan_interpreted(arena, argv + i, habits);
        /* The words of `sh -c CODE` may name scripts too. */
        struct string_list words = string_list_split(arena, argv[i], " \t\n;\"'");
        string_list_add(arena, &words, argv[i]);
        for (int j = words.count == 2; j < words.count && j < MOST_WORDS; j++) {
            const char *program = file_find_program(arena, words.items[j]);
            if (program && !is_binary(program))
                scan_file(program, habits);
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
