/* The `run` at whose end the sampler gives one verdict on all that it has started. */
#ifndef GPUAFFINITY_TASK_RUNNER_H
#define GPUAFFINITY_TASK_RUNNER_H

#include "launch_verdict.h"
#include "tasks.h"

/* Starts as {0}. */
struct task_runner {
    struct tasks tasks;
    int pid;    /* 0 if the sampler is a launch's */
    int output; /* a copy of its standard error, which the program may close before it exits */
    int waiter; /* the connection on which it waits to exit, or -1 */
    const char *json, *path;
    bool prints_json;
    bool is_live;       /* until task_runner_finish */
    bool has_ended;     /* which is then due */
    bool wants_verdict; /* it does not if it was itself the only run, as in a loop of `run` */
};

void task_runner_begin(struct task_runner *runner, int pid, int output,
                       struct sampling_header header, struct string_list texts);

/* Once it has ended. Runs that go on without it give the verdict as a launch's ranks do. */
void task_runner_finish(struct task_runner *runner, struct launch_verdict *verdict,
                        bool has_runs_left);

#endif
