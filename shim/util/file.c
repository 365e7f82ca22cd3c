#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int read_all(int descriptor, size_t limit, struct text *content)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return errno;
    if (S_ISFIFO(status.st_mode))
        return ESPIPE;
    while (content->length <= limit && (size_t)status.st_size <= limit) {
        char chunk[4096];
        ssize_t got = read(descriptor, chunk, sizeof chunk);
        if (got > 0)
            text_append(content, chunk, got);
        else if (got == 0)
            return 0;
        else if (errno != EINTR)
            return errno;
    }
    return EFBIG;
}

int file_read(const char *path, size_t limit, struct text *content)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return errno;
    int error = read_all(descriptor, limit, content);
    close(descriptor);
    return error;
}

int file_write(int descriptor, const char *string)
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

int file_append(const char *path, const char *string)
{
    int descriptor =
        open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
    if (descriptor < 0)
        return errno;
    int error = file_write(descriptor, string);
    return close(descriptor) != 0 && !error ? errno : error;
}
