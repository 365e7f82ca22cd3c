#include "ensemble.h"

#include "core/choice.h"
#include "core/survey.h"
#include "mps/request.h"
#include "placement/sharing.h"
#include "util/helper.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

bool ensemble_start(const struct invocation *invocation, const struct process_names *names)
{
    struct arena *arena = invocation->arena;
    struct node node = {.names = *names};
    struct diagnostics repeated = {0}, failure = {0},
                       diagnostics = {0}; /* the first come again later */
    const struct settings *settings = &node.config.settings;
    config_load(arena, &node.config, &invocation->sources, names, &repeated);
    if (diagnostics_failed(&repeated) || settings->of[KEY_MPS].word != MPS_ALWAYS ||
        settings->of[KEY_ENABLE].word != ENABLE_YES)
        return true;
    struct rank rank = rank_detect(arena, settings_name(settings, KEY_LOCAL_RANK_VAR), &repeated);
    /* Under a limit, a run gets its daemon once it has a place. */
    if (rank.launcher || rank.has_unknown_launcher || settings_limit(settings) ||
        mps_daemon_answers(mps_directory()))
        return true;

    /* The whole set, so that the numbers in `devices` and `map` keep their meaning inside. */
    const char *directory = invocation->sources.library_directory, *list = getenv(VISIBLE_VARIABLE);
    survey_node(arena, &node,
                &(struct survey){.visible = list,
                                 .rank = &rank,
                                 .library_directory = directory,
                                 .spares_driver = true,
                                 .only_lists = true},
                &repeated);
    struct mps_request request = {helper_find(arena, directory), procfs_namespace(),
                                  sharing_is_separate_run(settings, &rank)
                                      ? job_ensemble_key(arena)
                                      : job_launch_key(arena, &rank),
                                  .ticket = {getpid(), 0, INT_MAX}};
    for (int i = 0; i < node.set.granted.count; i++)
        gpu_group_add(arena, &request.gpus, &node.set.granted.items[i]);
    const char *pipes = request.gpus.count ? mps_request(arena, &request, &failure) : NULL;
    if (pipes) {
        setenv(MPS_PIPE_VARIABLE, pipes, 1);
        setenv(ENSEMBLE_VARIABLE,
               arena_printf(arena, "%s:%s", mps_visible_list(arena, request.gpus), pipes), 1);
    }
    if (pipes && list)
        setenv(VISIBLE_VARIABLE, mps_visible_list(arena, request.gpus), 1);

    choice_warn_of_mps(arena, settings, &failure, &diagnostics);
    command_deliver(invocation, &diagnostics, settings_strict(arena, settings));
    return pipes || !request.gpus.count;
}
