#include "executable.h"

#include "rank/rank.h"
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

#define MPI_STARTS "MPI_Init MPI_Init_thread MPI_Session_init mpi_init_*"

extern const Elf64_Ehdr __ehdr_start; /* NOLINT: the linker defines it */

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

/* Copies item `index` of a table in the file. False if it lies outside. */
static bool read_item(const struct executable *executable, size_t table, size_t index, void *item,
                      size_t size)
{
    if (table > executable->size || index >= (executable->size - table) / size)
        return false;
    memcpy(item, executable->bytes + table + index * size, size);
    return true;
}

const char *executable_find_symbol(const struct executable *executable, const char *patterns,
                                   enum symbol_kind kind)
{
    Elf64_Ehdr header;
    Elf64_Shdr symbols = {0}, names;
    Elf64_Sym symbol;
    if (executable->kind < EXECUTABLE_STATIC ||
        !read_item(executable, 0, 0, &header, sizeof header))
        return NULL;
    for (size_t i = 0; symbols.sh_type != SHT_DYNSYM; i++)
        if (i >= header.e_shnum ||
            !read_item(executable, header.e_shoff, i, &symbols, sizeof symbols))
            return NULL;
    if (!read_item(executable, header.e_shoff, symbols.sh_link, &names, sizeof names) ||
        !names.sh_size ||
        !read_item(executable, names.sh_offset, names.sh_size - 1, &(char){0}, 1) ||
        executable->bytes[names.sh_offset + names.sh_size - 1])
        return NULL;
    for (size_t i = 0; i < symbols.sh_size / sizeof symbol &&
                       read_item(executable, symbols.sh_offset, i, &symbol, sizeof symbol);
         i++) {
        bool is_of_kind = kind == SYMBOL_IMPORTED
                              ? symbol.st_shndx == SHN_UNDEF
                              : symbol.st_shndx != SHN_UNDEF &&
                                    ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT &&
                                    ELF64_ST_VISIBILITY(symbol.st_other) == STV_DEFAULT;
        if (is_of_kind && symbol.st_name < names.sh_size &&
            text_matches_any(patterns, executable->bytes + names.sh_offset + symbol.st_name))
            return executable->bytes + names.sh_offset + symbol.st_name;
    }
    return NULL;
}

bool executable_may_trigger(const struct executable *executable)
{
    static const char *const traces[] = {"libmpi", "MPI_",  "libcuda", "dlopen",     "libpython",
                                         "execv",  "execl", "libgomp", "posix_spawn"};
    if (executable->kind != EXECUTABLE_DYNAMIC || executable->is_privileged)
        return executable->kind == EXECUTABLE_SCRIPT;
    for (int i = 0; i < COUNT_OF(traces); i++)
        if (memmem(executable->bytes, executable->head_size, traces[i], strlen(traces[i])))
            return true;
    return false;
}

struct process_names executable_names(struct arena *arena, const struct executable *executable,
                                      const char *const *argv)
{
    struct process_names names = {.host = process_names_host(arena)};
    char *real = arena_alloc(arena, PATH_MAX, 1);
    process_names_add_command(arena, &names, argv);
    names.is_out_of_reach = executable->kind == EXECUTABLE_STATIC ||
                            (executable->kind == EXECUTABLE_DYNAMIC && executable->is_privileged);
    bool has_launchers_name = rank_is_launcher(&names);
    if (has_launchers_name &&
        executable_find_symbol(executable, MPI_STARTS,
                               SYMBOL_IMPORTED)) /* which makes it no launcher, whatever its name */
        string_list_add(arena, &names.libraries, "libmpi.so");
    if (executable->kind ==
        EXECUTABLE_SCRIPT) /* execvp hands one with no first line to the shell */
        string_list_add(arena, &names.programs,
                        executable->interpreter ? text_file_name(executable->interpreter) : "sh");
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
                        ? start_listing(file_absolute_path(arena, executable->path), &child)
                        : NULL;
    if (!listing)
        return libraries;
    /* "\tNAME => PATH (0xADDRESS)", "\tPATH (0xADDRESS)" or "\tNAME => not found" */
    for (char line[2 * PATH_MAX]; fgets(line, sizeof line, listing);) {
        const char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
        if (arrow && address && address > arrow + strlen(" => "))
            string_list_add(
                arena, &libraries,
                arena_strndup(arena, arrow + strlen(" => "), address - arrow - strlen(" =>  ")));
        else if (!arrow && address && line[1] == '/')
            string_list_add(arena, &libraries,
                            arena_strndup(arena, line + 1, address - line - strlen("\t ")));
        else if (arrow)
            string_list_add(arena, missing,
                            text_skip_spaces(arena_strndup(arena, line, arrow - line)));
    }
    fclose(listing);
    if (child > 0)
        waitpid(child, NULL, 0);
    return libraries;
}
