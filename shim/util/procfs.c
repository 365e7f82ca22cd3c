#include "procfs.h"

#include "file.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_FILE = 4 * 1024 * 1024, SYSCALL_PIDFD_OPEN = 434 };

static struct text read_file(struct arena *arena, int pid, const char *file)
{
    struct text content = text_new(arena);
    if (file_read(arena_printf(arena, "/proc/%d/%s", pid, file), LARGEST_FILE, &content))
        return text_new(arena);
    return content;
}

bool procfs_status(struct arena *arena, int pid, struct process_status *status)
{
    /* "PID (NAME) STATE PARENT ...", where NAME may hold anything. These count from STATE. */
    enum { STATE = 0, PARENT = 1, USER = 11, SYSTEM = 12, THREADS = 17, START = 19 };
    const char *text = read_file(arena, pid, "stat").data;
    const char *name = strchr(text, '('), *name_end = strrchr(text, ')');
    struct string_list fields =
        string_list_split(arena, name && name_end ? name_end + 1 : NULL, " ");
    if (fields.count <= START)
        return false;
    *status = (struct process_status){
        .id = {pid, (int)(strtoull(fields.items[START], NULL, 10) % INT_MAX), 0},
        .parent = (int)strtol(fields.items[PARENT], NULL, 10),
        .name = arena_strndup(arena, name + 1, name_end - name - 1),
        .ticks = strtoll(fields.items[USER], NULL, 10) + strtoll(fields.items[SYSTEM], NULL, 10),
        .is_stopped = *fields.items[STATE] == 'T',
        .has_ended =
            strchr("ZX", *fields.items[STATE]) && strtol(fields.items[THREADS], NULL, 10) <= 1};
    return true;
}

struct process_id procfs_identify(int pid)
{
    struct arena arena = {0};
    struct process_status status = {.id.pid = pid};
    procfs_status(&arena, pid, &status);
    arena_free(&arena);
    status.id.pid_namespace = procfs_namespace();
    return status.id;
}

int procfs_namespace(void)
{
    struct stat link = {0};
    stat("/proc/self/ns/pid", &link);
    return (int)(link.st_ino % INT_MAX);
}

int procfs_local_pid(struct process_id id)
{
    return !id.pid_namespace || id.pid_namespace == procfs_namespace() ? id.pid : 0;
}

const char *procfs_name(struct arena *arena, struct process_id id)
{
    return arena_printf(arena, "%x-%d-%d", id.pid_namespace, id.pid, id.start);
}

struct process_id procfs_named(const char *name)
{
    char *end = NULL;
    struct process_id id = {.pid_namespace = name ? (int)strtol(name, &end, 16) : 0};
    const char *at = end;
    return at && *at++ == '-' && text_take_number(&at, &id.pid) && *at++ == '-' &&
                   text_to_number(at, &id.start)
               ? id
               : (struct process_id){0};
}

bool procfs_is_running(struct process_id id)
{
    if (procfs_local_pid(id) != id.pid)
        return true;
    struct arena arena = {0};
    struct process_status status;
    bool is_running = procfs_status(&arena, id.pid, &status)
                          ? status.id.start == id.start && !status.has_ended
                          : id.pid > 0 && kill(id.pid, 0) == 0;
    arena_free(&arena);
    return is_running;
}

struct string_list procfs_strings(struct arena *arena, int pid, const char *file)
{
    struct text content = read_file(arena, pid, file);
    struct string_list strings = {0};
    for (size_t at = 0; at < content.length; at += strlen(content.data + at) + 1)
        string_list_add(arena, &strings, content.data + at);
    string_list_add(arena, &strings, NULL);
    strings.count--;
    return strings;
}

const char *procfs_variable(const struct string_list *environment, const char *name)
{
    size_t length = strlen(name);
    for (int i = 0; i < environment->count; i++)
        if (strncmp(environment->items[i], name, length) == 0 &&
            environment->items[i][length] == '=')
            return environment->items[i] + length + 1;
    return NULL;
}

int procfs_watch(int pid)
{
    return (int)syscall(SYSCALL_PIDFD_OPEN, pid, 0);
}

void procfs_wait(struct process_id id, int descriptor)
{
    struct pollfd events[] = {{.fd = procfs_watch(id.pid), .events = POLLIN},
                              {.fd = descriptor, .events = POLLIN}};
    while (procfs_is_running(id) &&
           poll(events, COUNT_OF(events), events[0].fd < 0 ? PROCFS_POLL_MS : -1) <= 0)
        continue;
    close(events[0].fd);
}
