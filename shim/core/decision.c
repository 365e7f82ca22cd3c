#include "decision.h"

#include "affinity.h"
#include "apply.h"
#include "board.h"
#include "verdict.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A config file alone must not move every CUDA program on the machine. */
static bool asks_for_a_claim(const struct decision *decision)
{
    const struct value *policy = &decision->node.config.settings.of[KEY_POLICY];
    if (decision->notes.error)
        return environment_get("GPUAFFINITY_POLICY");
    return policy->origin.layer >= LAYER_VARIABLE && policy_needs_claim(policy->word);
}

static enum role find_role(const struct decision *decision, bool list_is_ours)
{
    if (decision->kinship == KIN_CHILD)
        return list_is_ours ? ROLE_CHILD : ROLE_NONE;
    if (decision->outcome.rank.launcher || decision->kinship == KIN_AFTER_RUN ||
        decision->trigger == TRIGGER_MPI || asks_for_a_claim(decision))
        return ROLE_RANK;
    return ROLE_BYSTANDER;
}

static void step_aside(struct decision *decision, enum role role)
{
    decision->role = role;
    decision->notes = (struct notes){.arena = &decision->arena};
}

static void give_up_as_too_late(struct decision *decision, bool list_is_ours)
{
    if (decision->kinship == KIN_AFTER_RUN && list_is_ours) {
        step_aside(decision, ROLE_CHILD); /* `run` was in time */
        return;
    }
    step_aside(decision, ROLE_NONE);
    decision->inherited = getenv(VISIBLE_VARIABLE);
    if (decision->outcome.rank.launcher)
        notes_add(
            &decision->notes, NOTE_NODE,
            "CUDA was started before a GPU could be chosen, so ranks are left where they are; "
            "put libgpuaffinity.so first in LD_PRELOAD, or start each rank with "
            "'gpuaffinity run'");
}

static void survey_node(struct decision *decision, const struct sources *sources)
{
    struct node *node = &decision->node;
    const struct settings *settings = &node->config.settings;
    const struct rank *rank = &decision->outcome.rank;
    bool may_claim = rank->local == UNKNOWN || policy_needs_claim(settings->of[KEY_POLICY].word);
    if (may_claim)
        decision->board = board_of_node(decision->trigger == TRIGGER_RUN);
    unsigned nvml_extras =
        (may_claim ? NVML_BUSY : 0) | (decision->trigger == TRIGGER_RUN ? NVML_BEFORE_EXEC : 0);
    if (!node_find_gpus(node, decision->inherited, rank, nvml_extras, &decision->notes))
        return;
    if (node->set.source == SET_DRIVER && node->set.usable.count)
        decision->inherited = getenv(VISIBLE_VARIABLE); /* the driver has read it for good */

    const struct topology *topology =
        node_load_topology(node, sources->library_directory,
                           settings->of[KEY_NIC].word != LOCALITY_KEEP, &decision->notes);
    if (topology)
        decision->cpus = affinity_get(&decision->arena);
    locality_build(&node->locality, topology, settings, &node->scheme, rank, &decision->notes);
}

/* Returns whether CUDA_VISIBLE_DEVICES still holds what the marker's owner wrote. */
static bool identify(struct decision *decision)
{
    struct arena *arena = &decision->arena;
    const char *custom = settings_name(&decision->node.config.settings, KEY_LOCAL_RANK_VAR);
    struct rank *rank = &decision->outcome.rank;
    *rank = rank_detect(custom, &decision->notes);
    marker_decode(arena, environment_get(MARKER_VARIABLE), &decision->found);
    decision->kinship = marker_kinship(arena, &decision->found, decision->node.subject.host, rank);

    bool list_is_ours =
        decision->kinship != KIN_NONE && marker_same(decision->inherited, decision->found.written);
    if (list_is_ours && decision->kinship != KIN_CHILD)
        decision->inherited = decision->found.original;
    return list_is_ours;
}

void decision_prepare(struct decision *decision, enum trigger trigger,
                      const struct sources *sources, const struct subject *subject)
{
    struct node *node = &decision->node;
    step_aside(decision, ROLE_NONE);
    decision->trigger = trigger;
    decision->inherited = getenv(VISIBLE_VARIABLE);
    if (config_is_switched_off(sources))
        return;
    node->subject = subject ? *subject : subject_of_this_process(&decision->arena);
    if (rank_is_launcher(&node->subject.programs))
        return;

    config_load(&node->config, sources, &node->subject, &decision->notes);
    bool list_is_ours = identify(decision);
    decision->role = find_role(decision, list_is_ours);
    if (decision->role != ROLE_RANK)
        step_aside(decision, decision->role);
    if (decision->notes.error || decision->role == ROLE_BYSTANDER)
        return;
    if (node->config.settings.of[KEY_ENABLE].word == ENABLE_NO)
        step_aside(decision, ROLE_NONE);
    if (decision->role == ROLE_NONE)
        return;

    driver_open(&node->driver, &decision->notes);
    if (decision->role == ROLE_CHILD)
        return;
    if (node->driver.state == DRIVER_STARTED)
        give_up_as_too_late(decision, list_is_ours);
    else
        survey_node(decision, sources);
}

/* After `run`, the library comes upon the same warnings again. */
static void pass_over_repeated_warnings(struct decision *decision)
{
    struct notes *notes = &decision->notes;
    unsigned digest = 0;
    for (int i = 0; i < notes->count; i++) {
        /* The origin that starts a text may be a flag there and a variable here. */
        const char *text = notes->items[i].text, *colon = strchr(text, ':');
        for (text = colon ? colon : text; *text; text++)
            digest = 31 * digest + (unsigned char)*text;
    }
    decision->marker.warned = (int)(digest >> 1);
    if (decision->kinship == KIN_AFTER_RUN && decision->found.warned == decision->marker.warned &&
        decision->node.config.settings.of[KEY_STRICT].word == STRICT_NO)
        for (int i = 0; i < notes->count; i++)
            notes->items[i].delivered = true;
}

void decision_commit(struct decision *decision)
{
    pass_over_repeated_warnings(decision);
    decision_deliver(decision);
    if (decision->role == ROLE_CHILD) {
        decision->marker = decision->found;
    } else if (decision->role == ROLE_NONE) {
        apply_nothing(decision);
    } else {
        bool after_run = decision->kinship == KIN_AFTER_RUN;
        struct held_claim held = {after_run ? decision->found.claimed : NULL, decision->found.slot};
        decision->outcome =
            outcome_decide(&decision->node, &decision->outcome.rank, &decision->cpus,
                           decision->board, held, &decision->notes);
        outcome_check_strict(&decision->node, &decision->outcome, &decision->notes);
        apply_outcome(decision);
        decision_deliver(decision);
    }
}

void decision_deliver(struct decision *decision)
{
    verdict_deliver(&decision->notes, &decision->node, &decision->outcome.rank);
}

bool decision_take_report_turn(const struct decision *decision, struct arena *arena)
{
    if (decision->kinship != KIN_AFTER_RUN || decision->found.reported == REPORTED_NOT)
        return true;
    return decision->found.reported == REPORTED_IF_NOBODY_DOES &&
           board_knock(marker_report_name(arena, decision->found.pid));
}

struct report decision_report(const struct decision *decision)
{
    return (struct report){.node = &decision->node,
                           .outcome = &decision->outcome,
                           .notes = &decision->notes,
                           .pid = getpid(),
                           .visible = decision->marker.written,
                           .gpus = decision->outcome.group};
}
