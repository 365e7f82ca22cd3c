#include "mps_directory.h"

#include "config/process_names.h"
#include "util/environment.h"
#include "util/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define LONGEST_SOCKET "/pipe/control_privileged"

enum { PARENT_COUNT = 2, MOST_TRIES = 5, OPEN_DIRECTORIES = 8 };

static const char *parent_at(struct arena *arena, int position)
{
    return !position && environment_get("TMPDIR")
               ? file_absolute_path(arena, environment_get("TMPDIR"))
               : "/tmp";
}

/* TMPDIR may be shared between nodes, whose locks do not see each other. */
static const char *name_prefix(struct arena *arena)
{
    return arena_printf(arena, "gpuaffinity-mps-%u-%04x.", geteuid(),
                        (unsigned short)text_hash(process_names_host(arena)));
}

static bool lock(const char *directory)
{
    struct stat status;
    int descriptor = open(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    if (fstat(descriptor, &status) == 0 && status.st_uid == geteuid() &&
        flock(descriptor, LOCK_EX | LOCK_NB) == 0 && access(directory, F_OK) == 0)
        return true;
    close(descriptor);
    return false;
}

/* NULL leaves errno set. */
static const char *make_under(struct arena *arena, const char *parent)
{
    /* Another keeper may take a new directory for abandoned before it is locked. */
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        char *directory = arena_printf(arena, "%s/%sXXXXXX", parent, name_prefix(arena));
        errno = ENAMETOOLONG;
        if (strlen(directory) + sizeof LONGEST_SOCKET > sizeof((struct sockaddr_un){0}).sun_path ||
            !mkdtemp(directory))
            return NULL;
        /* The first line of the log shows a disk that is full. */
        if (lock(directory) && mkdir(arena_printf(arena, "%s/pipe", directory), 0700) == 0 &&
            !(errno = file_append(arena_printf(arena, "%s/log", directory), "\n")))
            return directory;
        int error = errno;
        mps_directory_remove(directory);
        errno = error;
    }
    return NULL;
}

const char *mps_directory_make(struct arena *arena, struct diagnostics *diagnostics)
{
    for (int position = 0; position < PARENT_COUNT; position++) {
        const char *directory = make_under(arena, parent_at(arena, position));
        if (directory)
            return directory;
    }
    diagnostics_fail(
        diagnostics, "mps-failed",
        arena_printf(arena, "no directory can be made under TMPDIR or /tmp (%s)", strerror(errno)),
        "set TMPDIR to a short, writable path on the node, such as /dev/shm");
    return NULL;
}

struct string_list mps_directory_abandoned(struct arena *arena)
{
    struct string_list found = {0};
    const char *prefix = name_prefix(arena);
    for (int position = 0; position < PARENT_COUNT; position++) {
        const char *parent = parent_at(arena, position);
        DIR *listing = opendir(parent);
        for (struct dirent *entry; listing && (entry = readdir(listing));)
            if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0 &&
                lock(arena_printf(arena, "%s/%s", parent, entry->d_name)))
                string_list_add(arena, &found, arena_printf(arena, "%s/%s", parent, entry->d_name));
        if (listing)
            closedir(listing);
    }
    return found;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position)
{
    (void)status, (void)kind, (void)position;
    remove(path);
    return 0;
}

void mps_directory_remove(const char *directory)
{
    nftw(directory, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
}
