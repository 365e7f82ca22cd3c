/* The programs below a `run` that ends in one verdict. One that fails before it calls CUDA counts
 * as a failed run if others of the same program did call it. The rest are taken for the task
 * runner's tools, such as a grep that finds nothing. */
#ifndef GPUAFFINITY_TASKS_H
#define GPUAFFINITY_TASKS_H

#include "end_line.h"
#include "server.h"

struct task {
    struct process_id id;
    const char *program, *command;
    long long start_ms, end_ms;
    int exit_status; /* UNKNOWN unless it has told one */
    bool is_counted; /* as a run, itself or through one below it */
};

/* Starts as {0}. */
struct tasks {
    struct arena arena;
    struct string_list run_programs;
    struct task *failed;
    int failed_count;
};

/* A caller that has called exec tells it again. */
void tasks_note_start(struct caller *caller, struct string_list words, long long start_ms);

/* For a caller that has reached CUDA or MPI. */
void tasks_note_run(struct tasks *tasks, const struct server *server, struct caller *caller);

/* For any caller that has ended, or says that it is ending. */
void tasks_note_end(struct tasks *tasks, struct caller *caller, int exit_status);

/* The last lines of the failed runs among them. `json` starts each, and names the job. */
struct string_list tasks_failed_lines(struct arena *arena, const struct tasks *tasks,
                                      const char *json);

#endif
