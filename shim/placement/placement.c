#include "placement.h"

#include "util/text.h"

#include <string.h>
#include <unistd.h>

static struct claim pick_group(struct arena *arena, const struct node *node,
                               const struct placement *placement, struct claim_store *store,
                               struct held_claim held, struct diagnostics *diagnostics)
{
    const struct policy_choice *choice = &placement->choice;
    int local = placement->rank.local;
    if (!policy_needs_claim(choice->policy))
        return (struct claim){choice->candidates[0].group, local / node->groups.count, false};
    for (int i = 0; held.identity && i < choice->count; i++) {
        int group = choice->candidates[i].group;
        if (strcmp(gpu_identity(node->groups.items[group].gpus[0]), held.identity) == 0)
            return (struct claim){group, held.slot, false};
    }
    return claim_best(arena, store, &node->groups, choice, node->set.under_mps,
                      local == UNKNOWN ? getpid() : local, diagnostics);
}

static void make_visible(struct arena *arena, const struct node *node, struct placement *placement)
{
    struct gpu_group own = placement->group;
    placement->ordinals = arena_alloc(arena, own.count, sizeof(int));
    if (node->set.source == SET_DRIVER) {
        for (int i = 0; i < own.count; i++)
            text_to_number(own.gpus[i]->entry, &placement->ordinals[i]);
        return;
    }
    struct gpu_group shown =
        placement->method == METHOD_MASK ? own : gpu_groups_visible(arena, &node->groups);
    struct text visible = text_new(arena);
    for (int ordinal = 0; ordinal < shown.count; ordinal++) {
        text_join(&visible, ",", shown.gpus[ordinal]->entry);
        for (int i = 0; i < own.count; i++)
            if (own.gpus[i] == shown.gpus[ordinal])
                placement->ordinals[i] = ordinal;
    }
    placement->visible = visible.data;
}

struct placement placement_decide(struct arena *arena, const struct node *node,
                                  const struct rank *rank, const struct number_set *cpus,
                                  struct claim_store *store, struct held_claim held,
                                  struct diagnostics *diagnostics)
{
    struct placement placement = {.rank = *rank, .method = METHOD_MASK};
    placement.choice =
        policy_apply(arena, &node->groups, rank,
                     locality_distances(arena, &node->locality, &node->groups, cpus));
    if (placement.choice.is_cpu_only) {
        placement.visible = "-1";
    } else if (node->set.usable.count) {
        placement.claim = pick_group(arena, node, &placement, store, held, diagnostics);
        placement.group = node->groups.items[placement.claim.group];
        placement.method = policy_method(arena, &node->config.settings, &node->set, &node->groups,
                                         rank, diagnostics);
        make_visible(arena, node, &placement);
    }
    placement.binding = locality_bind(arena, &node->locality, rank, placement.group,
                                      placement.claim, cpus, diagnostics);
    return placement;
}

bool placement_owns(const struct placement *placement, int ordinal)
{
    for (int i = 0; i < placement->group.count; i++)
        if (placement->ordinals[i] == ordinal)
            return true;
    return false;
}

const char *placement_reason(struct arena *arena, const struct node *node,
                             const struct placement *placement)
{
    const struct policy_choice *choice = &placement->choice;
    if (!choice->is_cpu_only && !placement->group.count)
        return gpu_set_why_empty(&node->set, &node->driver);
    if (!choice->is_cpu_only && node->set.source == SET_INHERITED && node->set.usable.count == 1)
        return "the only GPU in " VISIBLE_VARIABLE;
    if (!choice->is_cpu_only && choice->policy != node->groups.policy)
        return "policy first-free (no local rank)";
    enum key key = choice->is_cpu_rank                 ? KEY_CPU_RANKS
                   : node->groups.policy == POLICY_MAP ? KEY_MAP
                                                       : KEY_POLICY;
    return arena_printf(arena, "%s%s%s (%s)", setting_table[key].key, key == KEY_POLICY ? " " : "",
                        key == KEY_POLICY ? policy_name(choice->policy) : "",
                        settings_where(arena, node->config.settings.of[key].origin));
}

void placement_check_strict(struct arena *arena, const struct node *node,
                            const struct placement *placement, struct diagnostics *diagnostics)
{
    const char *strict = settings_strict(arena, &node->config.settings);
    if (strict && !placement->group.count && !placement->choice.is_cpu_only)
        diagnostics_fail(diagnostics, "no-gpu",
                         arena_printf(arena, "%s: this rank gets no GPU, because %s", strict,
                                      gpu_set_why_empty(&node->set, &node->driver)),
                         "give the job GPUs here, or list the rank in cpu-ranks");
}
