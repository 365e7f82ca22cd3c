#include "task_runner.h"

#include "util/file.h"

#include <unistd.h>

void task_runner_begin(struct task_runner *runner, int pid, int output,
                       struct sampling_header header, struct string_list texts)
{
    struct arena *arena = &runner->tasks.arena;
    runner->pid = pid;
    runner->output = output;
    runner->waiter = -1;
    runner->is_live = true;
    runner->json = arena_strdup(arena, texts.items[SAMPLING_JSON]);
    runner->path = header.format == REPORT_JSON
                       ? arena_strdup(arena, text_or_null(texts.items[SAMPLING_PATH]))
                       : NULL;
    runner->prints_json = header.format == REPORT_JSON && !runner->path;
}

void task_runner_finish(struct task_runner *runner, struct launch_verdict *verdict,
                        bool has_runs_left)
{
    struct arena arena = {0};
    struct string_list failed = tasks_failed_lines(&arena, &runner->tasks, runner->json);
    for (int i = 0; i < failed.count; i++) {
        if (runner->path)
            file_append(runner->path, failed.items[i]);
        else if (runner->prints_json)
            file_write(runner->output, failed.items[i]);
        string_list_add(&verdict->arena, &verdict->lines,
                        arena_strdup(&verdict->arena, failed.items[i]));
    }
    if (!has_runs_left && runner->wants_verdict)
        file_write(runner->output, launch_verdict_of_tasks(&arena, verdict));
    close(runner->output);
    close(runner->waiter);
    runner->is_live = runner->has_ended = false;
    arena_free(&arena);
}
