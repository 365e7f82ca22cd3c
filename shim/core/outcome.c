#include "outcome.h"

#include "text.h"

#include <string.h>
#include <unistd.h>

static struct claim settle(const struct node *node, const struct outcome *outcome,
                           struct board *board, struct held_claim held, struct notes *notes)
{
    const struct choice *choice = &outcome->choice;
    int local = outcome->rank.local;
    if (!policy_needs_claim(choice->policy))
        return (struct claim){choice->candidates[0].group, local / node->scheme.group_count, false};
    for (int i = 0; held.identity && i < choice->count; i++) {
        int group = choice->candidates[i].group;
        if (strcmp(gpu_identity(node->scheme.groups[group].gpus[0]), held.identity) == 0)
            return (struct claim){group, held.slot, false};
    }
    return claim_best(board, &node->scheme, choice, node->set.under_mps,
                      local == UNKNOWN ? getpid() : local, notes);
}

static void make_visible(struct arena *arena, const struct node *node, struct outcome *outcome)
{
    struct group own = outcome->group;
    outcome->ordinals = arena_alloc(arena, own.count, sizeof(int));
    if (node->set.source == SET_DRIVER) {
        for (int i = 0; i < own.count; i++)
            text_to_number(own.gpus[i]->entry, &outcome->ordinals[i]);
        return;
    }
    struct group shown =
        outcome->method == METHOD_MASK ? own : scheme_visible(arena, &node->scheme);
    struct text visible = text_new(arena);
    for (int ordinal = 0; ordinal < shown.count; ordinal++) {
        text_join(&visible, ",", shown.gpus[ordinal]->entry);
        for (int i = 0; i < own.count; i++)
            if (own.gpus[i] == shown.gpus[ordinal])
                outcome->ordinals[i] = ordinal;
    }
    outcome->visible = visible.data;
}

struct outcome outcome_decide(const struct node *node, const struct rank *rank,
                              const struct numbers *cpus, struct board *board,
                              struct held_claim held, struct notes *notes)
{
    struct arena *arena = notes->arena;
    struct outcome outcome = {.rank = *rank, .method = METHOD_MASK};
    outcome.choice = choose(arena, &node->scheme, rank,
                            locality_distances(arena, &node->locality, &node->scheme, cpus));
    if (outcome.choice.is_cpu_only) {
        outcome.visible = "-1";
    } else if (node->set.usable.count) {
        outcome.claim = settle(node, &outcome, board, held, notes);
        outcome.group = node->scheme.groups[outcome.claim.group];
        outcome.method =
            choose_method(&node->config.settings, &node->set, &node->scheme, rank, notes);
        make_visible(arena, node, &outcome);
    }
    outcome.binding =
        locality_bind(&node->locality, rank, outcome.group, outcome.claim, cpus, notes);
    return outcome;
}

const char *outcome_reason(struct arena *arena, const struct node *node,
                           const struct outcome *outcome)
{
    const struct choice *choice = &outcome->choice;
    if (!choice->is_cpu_only && !outcome->group.count)
        return set_why_empty(&node->set, &node->driver);
    if (!choice->is_cpu_only && node->set.source == SET_INHERITED && node->set.usable.count == 1)
        return "the only GPU in " VISIBLE_VARIABLE;
    if (!choice->is_cpu_only && choice->policy != node->scheme.policy)
        return "policy first-free (no local rank)";
    enum key key = choice->is_cpu_rank                 ? KEY_CPU_RANKS
                   : node->scheme.policy == POLICY_MAP ? KEY_MAP
                                                       : KEY_POLICY;
    return arena_printf(arena, "%s%s%s (%s)", setting_table[key].key, key == KEY_POLICY ? " " : "",
                        key == KEY_POLICY ? policy_name(choice->policy) : "",
                        settings_where(arena, node->config.settings.of[key].origin));
}

void outcome_check_strict(const struct node *node, const struct outcome *outcome,
                          struct notes *notes)
{
    if (node->config.settings.of[KEY_STRICT].word == STRICT_YES && !outcome->group.count &&
        !outcome->choice.is_cpu_only)
        notes_fail(notes,
                   "%s: this rank gets no GPU, because %s; give the job GPUs here, or list the "
                   "rank in cpu-ranks",
                   settings_cite(notes->arena, &node->config.settings, KEY_STRICT),
                   set_why_empty(&node->set, &node->driver));
}
