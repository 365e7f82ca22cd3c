#include "selftest.h"

#include "common/options.h"
#include "core/admission.h"
#include "core/survey.h"
#include "placement/place_search.h"
#include "trial_show.h"
#include "workers.h"

#include <stdlib.h>

enum { TIMEOUT_S = 30, LONGEST_TIMEOUT_S = 3600, MOST_RANKS = 256 };

/* A worker would wait for a place, and seem to hang. */
static bool is_full(struct arena *arena, const struct node *node)
{
    struct search search =
        search_begin(node, placement_candidates(arena, node, &NO_RANK, &(struct number_set){0}));
    return settings_limit(&node->config.settings) && search.choice.count &&
           search_look(&search, NULL) != SLOT_TAKEN_NOW;
}

/* One for each GPU, or for each group that the settings make. Sets `reason` where there is none. */
static int count_workers(const struct invocation *invocation, struct node *node,
                         const char **reason)
{
    struct arena *arena = invocation->arena;
    struct diagnostics diagnostics = {0};
    int asked = invocation->options[OPTION_RANKS]
                    ? options_count(invocation, OPTION_RANKS, 1, MOST_RANKS)
                    : 0;
    survey_node(arena, node,
                &(struct survey){.visible = getenv(VISIBLE_VARIABLE),
                                 .rank = &RANK(NULL, 0, 1, 0, 1),
                                 .library_directory = invocation->sources.library_directory,
                                 .nvml_extras = NVML_STAY_OPEN,
                                 .is_for_all_ranks = true},
                &diagnostics);
    if (diagnostics_failed(&diagnostics)) /* the workers give the warnings */
        command_deliver(invocation, &diagnostics, NULL);
    bool has_no_place = node->set.granted.count && is_full(arena, node);
    nvml_close(&diagnostics);
    if (has_no_place) {
        *reason = arena_printf(arena, "the node is full: no GPU has %s",
                               admission_need(arena, &node->config.settings));
        return 0;
    }
    if (node->set.granted.count)
        return asked ? asked : node->groups.count < MOST_RANKS ? node->groups.count : MOST_RANKS;
    *reason = gpu_set_why_empty(&node->set, &node->driver);
    return 0;
}

static bool has_rank_for_gpu(const struct trial *trial)
{
    for (int i = 0; i < trial->count; i++)
        if (trial->ranks[i].seat.needs_gpu || trial->ranks[i].failure)
            return true;
    return trial->missing;
}

int command_selftest(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    struct node node = {.names = process_names_of_this_process(arena)};
    struct diagnostics diagnostics = {0};
    struct trial trial = {.timeout_s =
                              invocation->options[OPTION_TIMEOUT]
                                  ? options_count(invocation, OPTION_TIMEOUT, 1, LONGEST_TIMEOUT_S)
                                  : TIMEOUT_S};
    const char *reason = NULL;
    config_load(arena, &node.config, &invocation->sources, &node.names, &diagnostics);
    if (diagnostics_failed(&diagnostics))
        command_deliver(invocation, &diagnostics, NULL);
    struct rank rank =
        rank_detect(arena, settings_name(&node.config.settings, KEY_LOCAL_RANK_VAR), &diagnostics);
    if (!rank.launcher && !rank.has_unknown_launcher) {
        workers_start_all(invocation, &trial, count_workers(invocation, &node, &reason));
    } else if ((!rank_is_alone(&rank) || !settings_limit(&node.config.settings) ||
                count_workers(invocation, &node, &reason)) &&
               !workers_join(invocation, &trial, &rank)) {
        workers_stop(&trial);
        return 0;
    }
    if (trial.count)
        trial_run(arena, &trial);
    if (!reason && !has_rank_for_gpu(&trial))
        reason = "the settings give no rank a GPU";
    struct record record = {.config = node.config.named_file,
                            .overrides = config_cure_target(arena, &node.config, NULL).overrides};
    struct trial_result result = trial_judge(arena, &trial, &record);
    struct text text = text_new(arena);
    (invocation->options[OPTION_JSON] ? trial_show_json : trial_show_text)(&text, node.names.host,
                                                                           &trial, &result, reason);
    command_print(invocation, &text);
    workers_stop(&trial);
    return reason || result.findings.count;
}
