#include "posted_changes.h"

#include "ancestor.h"
#include "config/config.h"
#include "util/helper.h"
#include "util/text.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FILE_NAME "gpuaffinity-changes"

enum { CLOSE_ON_EXEC = 1 };

void posted_changes_write(const struct env_changes *changes)
{
    int file = (int)syscall(SYS_memfd_create, FILE_NAME, CLOSE_ON_EXEC);
    struct arena arena = {0};
    struct text content = text_new(&arena);
    for (int i = 0; i < changes->count; i++)
        text_append(&content, changes->entries[i], strlen(changes->entries[i]) + 1);
    struct rlimit limit; /* a write past it would raise SIGXFSZ */
    if (file >= 0 && getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= content.length)
        (void)!write(file, content.data, content.length);
    if (file >= 0)
        helper_move_descriptor(file);
    arena_free(&arena);
}

struct string_list posted_changes_of(struct arena *arena, int pid)
{
    static const char expected[] = "/memfd:" FILE_NAME;
    struct string_list posted = {0};
    DIR *descriptors = opendir(arena_printf(arena, "/proc/%d/fd", pid));
    for (struct dirent *entry; descriptors && !posted.count && (entry = readdir(descriptors));) {
        char target[sizeof expected] = "";
        if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) > 0 &&
            strcmp(target, expected) == 0)
            posted = procfs_strings(arena, pid, arena_printf(arena, "fd/%s", entry->d_name));
    }
    if (descriptors)
        closedir(descriptors);
    return posted;
}

static void find_missed(struct posted_changes *found, struct string_list posted, int poster)
{
    struct arena *arena = found->missed.arena;
    struct string_list before = procfs_strings(arena, poster, "environ");
    if (!text_same(found->list, procfs_variable(&before, VISIBLE_VARIABLE)))
        return;
    found->list = procfs_variable(&posted, VISIBLE_VARIABLE);
    for (int i = 0; i < posted.count; i++) {
        const char *name = arena_strndup(arena, posted.items[i], strcspn(posted.items[i], "="));
        if (text_same(getenv(name), procfs_variable(&before, name)))
            env_changes_put(&found->missed, posted.items[i]);
    }
}

struct posted_changes posted_changes_find(struct arena *arena, const struct rank *rank, int last)
{
    struct posted_changes found = {.missed.arena = arena,
                                   .list = arena_strdup(arena, getenv(VISIBLE_VARIABLE))};
    struct ancestor ancestor = ancestor_start(getppid());
    for (int pid = getpid(); !found.state && pid != last && ancestor_next(arena, &ancestor);) {
        pid = ancestor.status.id.pid;
        if (pid == rank->launcher_pid)
            break;
        struct string_list posted = posted_changes_of(arena, pid);
        found.state = procfs_variable(&posted, STATE_VARIABLE);
        if (found.state && !text_same(found.state, getenv(STATE_VARIABLE)))
            find_missed(&found, posted, pid);
    }
    return found;
}
