/* Other processes on this node, as /proc shows them. What /proc hides reads as absent or empty. */
#ifndef GPUAFFINITY_PROCFS_H
#define GPUAFFINITY_PROCFS_H

#include "string_list.h"

/* A process id alone may be given to another process later; with the start time it is not. */
struct process_id {
    int pid;
    int start;         /* 0 if /proc does not say */
    int pid_namespace; /* in which `pid` counts; 0 for this process's own */
};

struct process_status {
    struct process_id id;
    int parent;
    const char *name; /* the kernel's: at most 15 bytes */
    long long ticks;  /* of CPU time */
    bool is_stopped;  /* as by Ctrl-Z */
    bool has_ended;   /* and waits for its parent to notice */
};

bool procfs_status(struct arena *arena, int pid, struct process_status *status);

struct process_id procfs_identify(int pid);
/* Stands for this process's PID namespace. */
int procfs_namespace(void);
/* The process's id in this namespace, or 0 if it was noted in another. */
int procfs_local_pid(struct process_id id);
/* A process of another namespace is taken to be running. */
bool procfs_is_running(struct process_id id);
/* A name for a process from procfs_identify, which means the same in every namespace. */
const char *procfs_name(struct arena *arena, struct process_id id);
/* The reverse. All zero for NULL, or for any other text. */
struct process_id procfs_named(const char *name);

/* The process's "cmdline" or "environ", as it was at exec. items[count] is NULL. */
struct string_list procfs_strings(struct arena *arena, int pid, const char *file);

/* The value of a variable in such an environment, or NULL. */
const char *procfs_variable(const struct string_list *environment, const char *name);

/* A descriptor that is readable once the process has ended, or -1 before Linux 5.3. Whoever polls
 * it must therefore also ask procfs_is_running every PROCFS_POLL_MS. */
int procfs_watch(int pid);
enum { PROCFS_POLL_MS = 200 };

/* Returns once the process has ended, or `descriptor`, which may be -1, is readable. */
void procfs_wait(struct process_id id, int descriptor);

#endif
