#include "selftest.h"

#include "common/options.h"
#include "core/queue_request.h"
#include "core/survey.h"
#include "node_test_show.h"
#include "placement/claim_store.h"
#include "util/helper.h"
#include "workers.h"

#include <stdlib.h>
#include <unistd.h>

enum { TIMEOUT_S = 30, LONGEST_TIMEOUT_S = 3600, MOST_RANKS = 256 };

/* What a worker would wait for, and so seem to hang; or NULL. */
static const char *lacking_place(const struct invocation *invocation, const struct node *node)
{
    struct arena *arena = invocation->arena;
    struct diagnostics diagnostics = {0};
    struct queue_call call = queue_call_new(
        arena, node, placement_candidates(arena, node, &NO_RANK, &(struct number_set){0}),
        helper_find(arena, invocation->sources.library_directory), procfs_namespace());
    if (!settings_limit(&node->config.settings) || !call.request->count || !call.command)
        return NULL;
    queue_call_ask(&call, &diagnostics);
    command_deliver(invocation, &diagnostics, NULL);
    claim_store_give_back();
    close(call.lifeline);
    return call.answer.is_granted ? NULL : queue_call_reason(arena, &call, &node->config.settings);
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
                                 .is_for_all_ranks = true},
                &diagnostics);
    if (diagnostics_failed(&diagnostics)) /* the workers give the warnings */
        command_deliver(invocation, &diagnostics, NULL);
    const char *lacking = node->set.granted.count ? lacking_place(invocation, node) : NULL;
    if (lacking) {
        *reason = arena_printf(arena, "the node is full: a run would wait for %s", lacking);
        return 0;
    }
    if (node->set.granted.count)
        return asked ? asked : node->groups.count < MOST_RANKS ? node->groups.count : MOST_RANKS;
    *reason = gpu_set_why_empty(&node->set, &node->driver);
    return 0;
}

static bool has_rank_for_gpu(const struct node_test *test)
{
    for (int i = 0; i < test->count; i++)
        if (test->ranks[i].seat.needs_gpu || test->ranks[i].failure)
            return true;
    return test->missing;
}

int command_selftest(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    struct node node = {.names = process_names_of_this_process(arena)};
    struct diagnostics diagnostics = {0};
    struct node_test test = {
        .timeout_s = invocation->options[OPTION_TIMEOUT]
                         ? options_count(invocation, OPTION_TIMEOUT, 1, LONGEST_TIMEOUT_S)
                         : TIMEOUT_S};
    const char *reason = NULL;
    config_load(arena, &node.config, &invocation->sources, &node.names, &diagnostics);
    if (diagnostics_failed(&diagnostics))
        command_deliver(invocation, &diagnostics, NULL);
    struct rank rank =
        rank_detect(arena, settings_name(&node.config.settings, KEY_LOCAL_RANK_VAR), &diagnostics);
    if (!rank.launcher && !rank.has_unknown_launcher) {
        workers_start_all(invocation, &test, count_workers(invocation, &node, &reason));
    } else if ((!rank_is_alone(&rank) || !settings_limit(&node.config.settings) ||
                count_workers(invocation, &node, &reason)) &&
               !workers_join(invocation, &test, &rank)) {
        workers_stop(&test);
        return 0;
    }
    if (test.count)
        node_test_run(arena, &test);
    if (!reason && !has_rank_for_gpu(&test))
        reason = "the settings give no rank a GPU";
    struct record record = {.config = node.config.named_file,
                            .overrides = config_cure_target(arena, &node.config, NULL).overrides};
    struct node_test_result result = node_test_judge(arena, &test, &record);
    struct text text = text_new(arena);
    (invocation->options[OPTION_JSON] ? node_test_show_json : node_test_show_text)(
        &text, node.names.host, &test, &result, reason);
    command_print(invocation, &text);
    workers_stop(&test);
    return reason || result.findings.count;
}
