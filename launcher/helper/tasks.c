#include "tasks.h"

#include "common/shell_words.h"
#include "rank/ancestor.h"
#include "util/clock.h"

enum { MOST_OF_OTHER_PROGRAMS = 10000 };

void tasks_note_start(struct caller *caller, struct string_list words, long long start_ms)
{
    struct arena *arena = &caller->arena;
    struct process_names names = {0};
    const char **argv = arena_alloc(arena, words.count + 1, sizeof *argv);
    for (int i = 0; i < words.count; i++)
        argv[i] = arena_strdup(arena, words.items[i]);
    if (words.count)
        process_names_add_command(arena, &names, argv);
    bool is_counted = caller->task && caller->task->is_counted;
    caller->task = arena_alloc(arena, 1, sizeof *caller->task);
    *caller->task =
        (struct task){caller->id, names.program,          shell_words_abridge(arena, words),
                      start_ms,   .exit_status = UNKNOWN, .is_counted = is_counted};
}

static bool is_run_program(const struct tasks *tasks, const char *program)
{
    for (int i = 0; i < tasks->run_programs.count; i++)
        if (text_same(tasks->run_programs.items[i], program))
            return true;
    return false;
}

void tasks_note_run(struct tasks *tasks, const struct server *server, struct caller *caller)
{
    struct arena scratch = {0};
    if (!caller->task)
        tasks_note_start(caller, procfs_strings(&scratch, caller->id.pid, "cmdline"), clock_ms());
    caller->task->is_counted = true;
    if (caller->task->program && !is_run_program(tasks, caller->task->program))
        string_list_add(&tasks->arena, &tasks->run_programs,
                        arena_strdup(&tasks->arena, caller->task->program));
    for (struct ancestor above = ancestor_start(caller->id.pid); ancestor_next(&scratch, &above);)
        for (int i = 0; i < server->count; i++)
            if (server->callers[i]->task && server->callers[i]->id.pid == above.status.id.pid)
                server->callers[i]->task->is_counted = true;
    arena_free(&scratch);
}

void tasks_note_end(struct tasks *tasks, struct caller *caller, int exit_status)
{
    struct task task = caller->task ? *caller->task : (struct task){.is_counted = true};
    caller->task = NULL;
    if (task.is_counted || !exit_status ||
        (tasks->failed_count >= MOST_OF_OTHER_PROGRAMS && !is_run_program(tasks, task.program)))
        return;
    task.program = arena_strdup(&tasks->arena, task.program);
    task.command = arena_strdup(&tasks->arena, task.command);
    task.exit_status = exit_status;
    task.end_ms = clock_ms();
    ARENA_PUSH(&tasks->arena, tasks->failed, tasks->failed_count, task);
}

struct string_list tasks_failed_lines(struct arena *arena, const struct tasks *tasks,
                                      const char *json)
{
    struct string_list lines = {0};
    for (const struct task *task = tasks->failed; task < tasks->failed + tasks->failed_count;
         task++) {
        if (!is_run_program(tasks, task->program))
            continue;
        struct text start = text_new(arena);
        text_printf(
            &start, "%s,\"pid\":%d,\"id\":\"%016llx\",\"program\":", json, task->id.pid,
            text_hash(arena_printf(arena, "%s %d %lld", json, task->id.pid, task->start_ms)));
        text_json(&start, task->program);
        struct sampled_rank rank = {task->id.pid,
                                    {.start_ms = task->start_ms},
                                    .texts = {[SAMPLING_JSON] = start.data},
                                    .cpu_seconds = NOT_MEASURED,
                                    .exit_status = task->exit_status,
                                    .command = task->command};
        string_list_add(arena, &lines,
                        end_line(arena, &rank, task->exit_status == UNKNOWN ? "killed" : "exit",
                                 task->end_ms, END_FOR_USER));
    }
    return lines;
}
