#include "memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

bool sim_is_alive(int pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return readlink(path, &(char){0}, 1) > 0;
}

/* What a process holds is the size of a file. */
static void name_file(char *path, const struct sim_device *device, int pid)
{
    snprintf(path, PATH_MAX, "%s/memory.%s.%d", getenv("SIM_RECORD"), device->label, pid);
}

int sim_memory_of(const struct sim_device *device, int pid)
{
    char path[PATH_MAX];
    struct stat file;
    name_file(path, device, pid);
    return stat(path, &file) == 0 && sim_is_alive(pid) ? (int)file.st_size : 0;
}

bool sim_memory_take(const struct sim_device *device, int mib)
{
    char path[PATH_MAX];
    const char *directory = getenv("SIM_RECORD");
    DIR *record = directory ? opendir(directory) : NULL;
    if (!record)
        return false;
    flock(dirfd(record), LOCK_EX);
    long long used = mib;
    size_t length = snprintf(path, sizeof path, "memory.%s.", device->label);
    for (struct dirent *entry; (entry = readdir(record));)
        if (strncmp(entry->d_name, path, length) == 0)
            used += sim_memory_of(device, (int)strtol(entry->d_name + length, NULL, 10));
    name_file(path, device, getpid());
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    bool fits = used <= sim_memory_mib(device) &&
                ftruncate(file, sim_memory_of(device, getpid()) + mib) == 0;
    close(file);
    closedir(record);
    return fits;
}
