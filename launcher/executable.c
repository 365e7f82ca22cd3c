#include "executable.h"

#include "util/environment.h"
#include "util/text.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

extern const Elf64_Ehdr __ehdr_start; /* NOLINT: the linker defines it */

const char *absolute_path(struct arena *arena, const char *path)
{
    char *directory = *path == '/' ? NULL : get_current_dir_name();
    if (!directory)
        return path;
    while (strncmp(path, "./", 2) == 0)
        path += 1 + strspn(path + 1, "/");
    path = arena_printf(arena, "%s/%s", directory[1] ? directory : "", path);
    free(directory);
    return path;
}

static bool can_run(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

const char *executable_find(struct arena *arena, const char *name)
{
    if (strchr(name, '/'))
        return can_run(name) ? absolute_path(arena, name) : NULL;
    const char *search = getenv("PATH");
    for (char *rest = arena_printf(arena, "%s", search ? search : "/bin:/usr/bin"); rest;) {
        const char *directory = strsep(&rest, ":");
        const char *path = arena_printf(arena, "%s/%s", *directory ? directory : ".", name);
        if (can_run(path))
            return absolute_path(arena, path);
    }
    return NULL;
}

static enum executable_kind read_elf(struct executable *executable)
{
    Elf64_Ehdr header;
    if (executable->size < sizeof header)
        return EXECUTABLE_FOREIGN;
    memcpy(&header, executable->bytes, sizeof header);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != __ehdr_start.e_machine ||
        header.e_phoff > executable->size ||
        header.e_phnum > (executable->size - header.e_phoff) / sizeof(Elf64_Phdr))
        return EXECUTABLE_FOREIGN;

    enum executable_kind kind = EXECUTABLE_STATIC;
    for (int i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, executable->bytes + header.e_phoff + i * sizeof segment, sizeof segment);
        if (segment.p_type == PT_INTERP)
            kind = EXECUTABLE_DYNAMIC;
        if (segment.p_type == PT_LOAD && segment.p_filesz > executable->size)
            return EXECUTABLE_FOREIGN;
        if (segment.p_type == PT_LOAD && !executable->head_size)
            executable->head_size = segment.p_filesz;
    }
    return kind;
}

static const char *read_interpreter(struct arena *arena, const struct executable *executable)
{
    enum { LONGEST_FIRST_LINE = 256 };
    char *rest = arena_strndup(arena, executable->bytes,
                               executable->size < LONGEST_FIRST_LINE ? executable->size
                                                                     : LONGEST_FIRST_LINE);
    if (strncmp(rest, "#!", 2) != 0)
        return NULL;
    rest[strcspn(rest, "\r\n")] = '\0';
    for (rest += 2; rest;) {
        const char *word = strsep(&rest, " \t");
        if (*word && !text_matches_any("env */env -* *=*", word))
            return word;
    }
    return NULL;
}

struct executable executable_read(struct arena *arena, const char *path)
{
    struct executable executable = {.path = path, .bytes = ""};
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return executable;
    executable.is_privileged =
        status.st_mode & (S_ISUID | S_ISGID) || getxattr(path, "security.capability", NULL, 0) > 0;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return executable;
    const char *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (bytes != MAP_FAILED) {
        executable.bytes = bytes;
        executable.size = status.st_size;
    }
    if (executable.size >= SELFMAG && memcmp(bytes, ELFMAG, SELFMAG) == 0) {
        executable.kind = read_elf(&executable);
    } else {
        executable.kind = EXECUTABLE_SCRIPT;
        executable.is_privileged = false; /* Linux ignores those bits on scripts */
        executable.interpreter = read_interpreter(arena, &executable);
    }
    return executable;
}

bool executable_mentions(const struct executable *executable, const char *text)
{
    return memmem(executable->bytes, executable->size, text, strlen(text));
}

bool executable_may_trigger(const struct executable *executable)
{
    static const char *const signs[] = {"libmpi", "MPI_",  "libcuda", "dlopen",     "libpython",
                                        "execv",  "execl", "libgomp", "posix_spawn"};
    if (executable->kind != EXECUTABLE_DYNAMIC || executable->is_privileged)
        return executable->kind == EXECUTABLE_SCRIPT;
    for (int i = 0; i < COUNT_OF(signs); i++)
        if (memmem(executable->bytes, executable->head_size, signs[i], strlen(signs[i])))
            return true;
    return false;
}

struct process_names executable_names(struct arena *arena, const struct executable *executable,
                                      const char *const *argv)
{
    struct process_names names = {.host = process_names_host(arena)};
    char *real = arena_alloc(arena, PATH_MAX, 1);
    process_names_add_command(arena, &names, argv);
    if (executable->interpreter)
        string_list_add(arena, &names.programs, text_file_name(executable->interpreter));
    else if (realpath(executable->path, real))
        string_list_add(arena, &names.programs, text_file_name(real));
    return names;
}

/* Starts this system's loader, never the one that the file names, in its listing mode. */
static FILE *start_listing(const char *path, pid_t *child)
{
    Dl_info loader;
    int ends[2];
    if (!dladdr((void *)getauxval(AT_BASE), &loader) || pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    struct arena arena = {0};
    struct env_changes changes = {.arena = &arena};
    env_changes_set(&changes, "LD_PRELOAD", NULL);
    const char *argv[] = {loader.dli_fname, path, NULL};
    env_changes_set(&changes, "LD_TRACE_LOADED_OBJECTS", "1");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    posix_spawn(child, argv[0], &actions, NULL, (char *const *)argv, env_changes_preview(&changes));
    posix_spawn_file_actions_destroy(&actions);
    arena_free(&arena);
    close(ends[1]);
    return fdopen(ends[0], "r");
}

struct string_list executable_libraries(struct arena *arena, const struct executable *executable,
                                        struct string_list *missing)
{
    struct string_list libraries = {0};
    pid_t child = -1;
    FILE *listing = executable->kind == EXECUTABLE_DYNAMIC
                        ? start_listing(absolute_path(arena, executable->path), &child)
                        : NULL;
    if (!listing)
        return libraries;
    /* "\tNAME => PATH (0xADDRESS)" or "\tNAME => not found" */
    for (char line[2 * PATH_MAX]; fgets(line, sizeof line, listing);) {
        const char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
        if (arrow && address && address > arrow + strlen(" => "))
            string_list_add(
                arena, &libraries,
                arena_strndup(arena, arrow + strlen(" => "), address - arrow - strlen(" =>  ")));
        else if (arrow)
            string_list_add(arena, missing,
                            text_skip_spaces(arena_strndup(arena, line, arrow - line)));
    }
    fclose(listing);
    if (child > 0)
        waitpid(child, NULL, 0);
    return libraries;
}
