#include "tasks_verdict.h"

#include "common/figures.h"
#include "core/sampling.h"
#include "util/file.h"
#include "util/helper.h"
#include "util/socket_names.h"

#include <stdlib.h>
#include <unistd.h>

/* How the line of a task starts that fails before it calls CUDA. */
static void add_json_start(struct text *text, const struct node *node, const struct rank *rank)
{
    struct arena *arena = text->arena;
    const char *members[][2] = {{"host", node->names.host},
                                {"event", "end"},
                                {"local_rank", NULL},
                                {"job", node->job},
                                {"user", node->user},
                                {"account", job_account(arena)},
                                {"ensemble", job_ensemble_name(arena, rank)},
                                {"task_runner", job_task_runner_name(arena)}};
    for (int i = 0; i < COUNT_OF(members); i++) {
        text_printf(text, "%c\"%s\":", i ? ',' : '{', members[i][0]);
        text_json(text, members[i][1]);
    }
    figure_json(text, "attempt", job_attempt(arena) ? job_attempt(arena) : UNKNOWN, 0);
    text_add(text, ",\"gpus\":[]");
}

void tasks_verdict_arrange(struct arena *arena, const struct decision *decision)
{
    const struct settings *settings = &decision->node.config.settings;
    if (settings->of[KEY_USAGE].word != USAGE_YES || settings->of[KEY_ENABLE].word == ENABLE_NO ||
        !sampling_wants_verdict(settings) || !decision_is_task(decision) ||
        procfs_is_running(procfs_named(environment_get(VERDICT_VARIABLE))))
        return;
    struct node node = decision->node;
    node.job = job_name(arena, &decision->placement.rank);
    node.user = job_user(arena);
    const char *path = report_paths(arena, &(struct report){&node, &decision->placement,
                                                            .pid = decision->pid})
                           .path,
               *self = procfs_name(arena, procfs_identify(decision->pid)),
               *command = helper_find(arena, decision->library_directory);
    struct sampling_header header = {SAMPLING_RUNNER, .format = settings->of[KEY_REPORT].word};
    struct text message = text_new(arena);
    text_append(&message, (const char *)&header, sizeof header);
    for (enum sampling_text text = 0; text < SAMPLING_TEXT_COUNT; text++) {
        if (text == SAMPLING_JSON)
            add_json_start(&message, &node, &decision->placement.rank);
        text_add(&message, text == SAMPLING_PATH && path ? file_absolute_path(arena, path) : "");
        text_append(&message, "", 1);
    }
    if (command && sampling_deliver(arena, command, arena_printf(arena, SOCKET_TASK_SAMPLER, self),
                                    message, (struct number_set){(int[]){STDERR_FILENO}, 1}))
        setenv(VERDICT_VARIABLE, self, 1);
}
