#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int read_all(int descriptor, size_t limit, int patience_ms, struct text *content)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return errno;
    if (S_ISFIFO(status.st_mode) && !patience_ms)
        return ESPIPE;
    while (content->length <= limit && (size_t)status.st_size <= limit) {
        char chunk[4096];
        ssize_t got = read(descriptor, chunk, sizeof chunk);
        if (got > 0)
            text_append(content, chunk, got);
        else if (got == 0)
            return 0;
        else if (errno != EINTR && errno != EAGAIN)
            return errno;
        else if (poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, patience_ms) == 0)
            return ETIMEDOUT;
    }
    return EFBIG;
}

int file_read(const char *path, size_t limit, struct text *content)
{
    return file_read_patiently(path, limit, 0, content);
}

int file_read_patiently(const char *path, size_t limit, int patience_ms, struct text *content)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return errno;
    int error = read_all(descriptor, limit, patience_ms, content);
    close(descriptor);
    return error;
}

static int write_all(int descriptor, const char *string)
{
    for (size_t left = strlen(string); left;) {
        ssize_t written = write(descriptor, string, left);
        if (written >= 0) {
            string += written;
            left -= written;
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

int file_write(int descriptor, const char *string)
{
    sigset_t fatal, before, pending;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    sigpending(&pending);
    int error = write_all(descriptor, string);
    int raised = error == EPIPE ? SIGPIPE : error == EFBIG ? SIGXFSZ : 0;
    if (raised && !sigismember(&pending, raised)) { /* one that was pending is the program's */
        sigemptyset(&fatal);
        sigaddset(&fatal, raised);
        sigtimedwait(&fatal, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

/* Whether other users can put files beside this one. */
static bool is_in_public_directory(const char *path)
{
    struct arena arena = {0};
    struct stat directory;
    bool is_public = stat(arena_printf(&arena, "%.*s.", (int)(text_file_name(path) - path), path),
                          &directory) == 0 &&
                     directory.st_mode & S_IWOTH;
    arena_free(&arena);
    return is_public;
}

/* There, another user may have planted a link or a file under the name. A file that root
 * made is meant to be shared. */
static int open_to_append(const char *path)
{
    enum { FLAGS = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY };
    struct stat status;
    if (!is_in_public_directory(path) || (lstat(path, &status) == 0 && S_ISLNK(status.st_mode) &&
                                          status.st_uid == geteuid() && status.st_nlink == 1))
        return open(path, FLAGS, 0666);
    int descriptor = open(path, FLAGS | O_NOFOLLOW, 0644);
    if (descriptor < 0 || (fstat(descriptor, &status) == 0 && status.st_nlink == 1 &&
                           (status.st_uid == geteuid() || status.st_uid == 0)))
        return descriptor;
    close(descriptor);
    errno = EPERM;
    return -1;
}

int file_append(const char *path, const char *string)
{
    int descriptor = open_to_append(path);
    if (descriptor < 0)
        return errno;
    int error = file_write(descriptor, string);
    return close(descriptor) != 0 && !error ? errno : error;
}

const char *file_absolute_path(struct arena *arena, const char *path)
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

bool file_is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

const char *file_find_program(struct arena *arena, const char *name)
{
    if (strchr(name, '/'))
        return file_is_program(name) ? file_absolute_path(arena, name) : NULL;
    const char *search = getenv("PATH");
    for (char *rest = arena_printf(arena, "%s", search ? search : "/bin:/usr/bin"); rest;) {
        const char *directory = strsep(&rest, ":");
        const char *path = arena_printf(arena, "%s/%s", *directory ? directory : ".", name);
        if (file_is_program(path))
            return file_absolute_path(arena, path);
    }
    return NULL;
}

char *file_real_path(struct arena *arena, const char *path)
{
    char *real = arena_alloc(arena, PATH_MAX, 1);
    return realpath(path, real) ? real : arena_strdup(arena, path);
}
