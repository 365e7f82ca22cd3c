#include "process_names.h"

#include "util/file.h"

#include <limits.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#define PYTHONS "python python[0-9]* pypy*"
#define INTERPRETERS PYTHONS " julia perl ruby lua* node tclsh* Rscript sh bash dash zsh ksh"

const char *process_names_host(struct arena *arena)
{
    char *host = arena_alloc(arena, HOST_NAME_MAX + 1, 1);
    gethostname(host, HOST_NAME_MAX + 1);
    return host;
}

void process_names_add_command(struct arena *arena, struct process_names *names,
                               const char *const *argv)
{
    const char *program = text_file_name(argv[0]);
    string_list_add(arena, &names->programs, program);
    if (!text_matches_any(INTERPRETERS, program))
        return;
    bool is_python = text_matches_any(PYTHONS, program);
    while (*++argv && strcmp(*argv, "-c") != 0) {
        if (is_python && text_matches_any("-X -W", *argv) && argv[1]) {
            argv++;
        } else if (**argv != '-') {
            string_list_add(arena, &names->programs, text_file_name(*argv));
            if (strcmp(*argv, "mpi4py") != 0) /* python -m mpi4py runs the script after it */
                return;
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
    enum { ENOUGH_OF_COMMAND = 65536 };
    struct process_names names = {process_names_host(arena),
                                  .libraries = process_names_loaded_libraries(arena)};

    char *executable = arena_alloc(arena, PATH_MAX, 1);
    if (readlink("/proc/self/exe", executable, PATH_MAX - 1) > 0)
        string_list_add(arena, &names.programs, text_file_name(executable));

    struct text command = text_new(arena);
    struct string_list argv = {0};
    file_read("/proc/self/cmdline", ENOUGH_OF_COMMAND, &command);
    for (size_t at = 0; at < command.length; at += strlen(command.data + at) + 1)
        string_list_add(arena, &argv, command.data + at);
    string_list_add(arena, &argv, NULL);
    if (argv.items[0])
        process_names_add_command(arena, &names, argv.items);
    return names;
}
