#include "decision.h"

#include "affinity.h"
#include "apply.h"
#include "placement/claim_store.h"
#include "rank/job_abort.h"
#include "report_turn.h"
#include "survey.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A config file alone must not move every CUDA program on the machine. */
static bool asks_for_claim(const struct decision *decision)
{
    const struct value *policy = &decision->node.config.settings.of[KEY_POLICY];
    if (diagnostics_failed(&decision->diagnostics))
        return environment_get("GPUAFFINITY_POLICY");
    return policy->origin.layer >= LAYER_VARIABLE && policy_needs_claim(policy->word);
}

static struct role find_role(struct decision *decision)
{
    struct arena *arena = &decision->arena;
    const struct node *node = &decision->node;
    const struct settings *settings = &node->config.settings;
    struct rank *rank = &decision->placement.rank;
    *rank = rank_detect(arena, settings_name(settings, KEY_LOCAL_RANK_VAR), &decision->diagnostics);
    bool inherits =
        inherited_state_decode(arena, environment_get(STATE_VARIABLE), &decision->inherited);
    return role_of(&(struct process_facts){
        .trigger = decision->trigger,
        .host = node->names.host,
        .rank = rank,
        .visible = getenv(VISIBLE_VARIABLE),
        .state = &decision->inherited,
        .launcher_is_below_writer =
            inherits && rank_was_launched_below(arena, rank, decision->inherited.pid),
        .is_launcher = rank_is_launcher(&node->names.programs),
        .is_disabled = settings->of[KEY_ENABLE].word == ENABLE_NO,
        .has_bad_settings = diagnostics_failed(&decision->diagnostics),
        .asks_for_claim = asks_for_claim(decision),
        .driver_has_started = driver_has_started(),
    });
}

static void survey_for_rank(struct decision *decision, const struct sources *sources)
{
    struct node *node = &decision->node;
    const struct rank *rank = &decision->placement.rank;
    bool is_run = decision->trigger == TRIGGER_RUN;
    bool may_claim =
        rank->local == UNKNOWN || policy_needs_claim(node->config.settings.of[KEY_POLICY].word);
    if (may_claim)
        decision->store = claim_store_of_node(is_run);
    struct survey survey = {.visible = decision->role.visible,
                            .rank = rank,
                            .library_directory = sources->library_directory,
                            .nvml_extras =
                                (may_claim ? NVML_BUSY : 0) | (is_run ? NVML_BEFORE_EXEC : 0)};
    survey_node(&decision->arena, node, &survey, &decision->diagnostics);
    if (node->set.source == SET_DRIVER && node->set.usable.count)
        decision->role.visible = getenv(VISIBLE_VARIABLE); /* the driver has read it for good */
    if (node->topology)
        decision->cpus = affinity_get(&decision->arena);
}

void decision_prepare(struct decision *decision, enum trigger trigger,
                      const struct sources *sources, const struct process_names *names)
{
    struct arena *arena = &decision->arena;
    struct node *node = &decision->node;
    struct diagnostics *diagnostics = &decision->diagnostics;
    decision->trigger = trigger;
    if (config_is_switched_off(sources)) {
        decision->role = (struct role){ROLE_NONE, getenv(VISIBLE_VARIABLE), false};
        return;
    }
    node->names = names ? *names : process_names_of_this_process(arena);
    config_load(arena, &node->config, sources, &node->names, diagnostics);
    decision->role = find_role(decision);

    enum role_kind kind = decision->role.kind;
    if (kind != ROLE_RANK) /* only a rank answers for the settings */
        diagnostics_free(diagnostics);
    if (kind == ROLE_RANK && !diagnostics_failed(diagnostics))
        survey_for_rank(decision, sources);
    else if (kind == ROLE_CHILD)
        driver_open(arena, &node->driver, diagnostics);
    else if (kind == ROLE_TOO_LATE && decision->placement.rank.launcher)
        diagnostics_warn(
            diagnostics, SCOPE_NODE, "too-late",
            "CUDA was started before a GPU could be chosen, so ranks are left where they are",
            "put libgpuaffinity.so first in LD_PRELOAD, or start each rank with 'gpuaffinity run'");
}

/* After `run`, the library comes upon the same warnings again. */
static void pass_over_repeated_warnings(struct decision *decision)
{
    struct diagnostics *diagnostics = &decision->diagnostics;
    unsigned digest = 0;
    for (int i = 0; i < diagnostics->count; i++) {
        /* The origin that starts a text may be a flag there and a variable here. */
        const char *text = diagnostics->items[i].cause, *colon = strchr(text, ':');
        for (text = colon ? colon : text; *text; text++)
            digest = 31 * digest + (unsigned char)*text;
    }
    decision->state.warned = (int)(digest >> 1);
    if (decision->role.follows_run && decision->inherited.warned == decision->state.warned &&
        !settings_strict(&decision->arena, &decision->node.config.settings))
        for (int i = 0; i < diagnostics->count; i++)
            diagnostics->items[i].is_printed = true;
}

void decision_commit(struct decision *decision)
{
    pass_over_repeated_warnings(decision);
    decision_deliver(decision);
    if (decision->role.kind == ROLE_CHILD) {
        decision->state = decision->inherited;
    } else if (decision->role.kind != ROLE_RANK) {
        apply_nothing(decision);
    } else {
        bool after_run = decision->role.follows_run;
        struct held_claim held = {after_run ? decision->inherited.claimed : NULL,
                                  decision->inherited.slot};
        decision->placement =
            placement_decide(&decision->arena, &decision->node, &decision->placement.rank,
                             &decision->cpus, decision->store, held, &decision->diagnostics);
        placement_check_strict(&decision->arena, &decision->node, &decision->placement,
                               &decision->diagnostics);
        apply_placement(decision);
        decision_deliver(decision);
    }
}

static bool is_first_with_a_gpu(const struct decision *decision)
{
    const struct rank *rank = &decision->placement.rank;
    struct arena arena = {0};
    bool is_first = true;
    for (int local = 0; is_first && local < rank->local; local++) {
        struct rank peer = rank_peer(rank, local);
        is_first = policy_apply(&arena, &decision->node.groups, &peer, NULL).is_cpu_only;
    }
    arena_free(&arena);
    return is_first;
}

static bool is_ours_to_print(const struct diagnostic *diagnostic, const void *data)
{
    const struct decision *decision = data;
    if (diagnostic->scope == SCOPE_GPU_RANKS)
        return is_first_with_a_gpu(decision);
    return diagnostic->scope == SCOPE_RANK || decision->placement.rank.local <= 0;
}

void decision_deliver(struct decision *decision)
{
    struct arena *arena = &decision->arena;
    struct print_options options = {
        report_speaker(arena, decision->node.names.host, &decision->placement.rank),
        settings_strict(arena, &decision->node.config.settings), is_ours_to_print, decision};
    if (!diagnostics_print(&decision->diagnostics, &options))
        job_abort(STATUS_MISTAKE);
}

void decision_write_report(struct decision *decision, const struct report *report)
{
    report_write(&decision->arena, report_line(&decision->arena, report), report,
                 &decision->diagnostics);
    decision_deliver(decision);
}

bool decision_take_report_turn(const struct decision *decision)
{
    if (!decision->role.follows_run || decision->inherited.reported == REPORTED_NOT)
        return true;
    return decision->inherited.reported == REPORTED_IF_NOBODY_DOES &&
           report_turn_take(decision->inherited.pid);
}

struct report decision_report(const struct decision *decision)
{
    return (struct report){.node = &decision->node,
                           .placement = &decision->placement,
                           .diagnostics = &decision->diagnostics,
                           .pid = getpid(),
                           .visible = decision->state.written,
                           .gpus = decision->placement.group};
}
