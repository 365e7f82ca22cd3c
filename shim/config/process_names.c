#include "process_names.h"

#include "util/procfs.h"
#include "util/text.h"

#include <limits.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#define PYTHONS "python python[0-9]* pypy*"
#define SHELLS "sh bash dash zsh ksh csh tcsh"
#define INTERPRETERS PYTHONS " julia perl perl5* ruby lua* node tclsh* Rscript " SHELLS

const char *process_names_host(struct arena *arena)
{
    char *host = arena_alloc(arena, HOST_NAME_MAX + 1, 1);
    gethostname(host, HOST_NAME_MAX + 1);
    return host;
}

bool process_names_is_interpreter(const struct process_names *names)
{
    return string_list_find(&names->programs, INTERPRETERS);
}

static bool is_shell(const char *path)
{
    return text_matches_any(SHELLS, text_file_name(path));
}

/* The position in `argv` of an interpreter's script or code, or NULL. */
static const char *const *find_script(const char *const *argv)
{
    const char *program = text_file_name(argv[0]);
    if (!text_matches_any(INTERPRETERS, program))
        return NULL;
    bool is_python = text_matches_any(PYTHONS, program);
    while (*++argv) {
        if (is_python && text_matches_any("-X -W", *argv) && argv[1])
            argv++;
        else if (**argv != '-' &&
                 (strcmp(*argv, "mpi4py") != 0 || !argv[1])) /* which runs the next */
            return argv;
    }
    return NULL;
}

const char *process_names_script(const char *const *argv)
{
    argv = find_script(argv);
    return argv ? *argv : NULL;
}

void process_names_add_command(struct arena *arena, struct process_names *names,
                               const char *const *argv)
{
    const char *const *script = find_script(argv);
    names->argv = argv;
    names->program = text_file_name(argv[0]);
    string_list_add(arena, &names->programs, names->program);
    for (const char *const *word = argv + 1; script && word <= script; word++) {
        if (text_matches_any("-c -e", *word) && (word[0][1] == 'c' || !is_shell(argv[0])))
            return; /* code, which has no name */
        if (word == script || strcmp(*word, "mpi4py") == 0) {
            names->program = text_file_name(*word);
            string_list_add(arena, &names->programs, names->program);
        }
    }
}

struct collector {
    struct arena *arena;
    struct string_list names;
};

static int collect_library(struct dl_phdr_info *object, size_t size, void *data)
{
    struct collector *collector = data;
    (void)size;
    if (*object->dlpi_name)
        string_list_add(collector->arena, &collector->names,
                        arena_strndup(collector->arena, object->dlpi_name, PATH_MAX));
    return 0;
}

struct string_list process_names_loaded_libraries(struct arena *arena)
{
    struct collector collector = {.arena = arena};
    dl_iterate_phdr(collect_library, &collector);
    return collector.names;
}

struct process_names process_names_of_this_process(struct arena *arena)
{

    struct process_names names = {process_names_host(arena),
                                  .libraries = process_names_loaded_libraries(arena)};

    char *executable = arena_alloc(arena, PATH_MAX, 1);
    if (readlink("/proc/self/exe", executable, PATH_MAX - 1) > 0)
        string_list_add(arena, &names.programs, text_file_name(executable));

    struct string_list argv = procfs_strings(arena, getpid(), "cmdline");
    if (argv.count)
        process_names_add_command(arena, &names, argv.items);
    return names;
}
