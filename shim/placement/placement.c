#include "placement.h"

#include "threads.h"
#include "util/text.h"

#include <string.h>
#include <unistd.h>

struct policy_choice placement_candidates(struct arena *arena, const struct node *node,
                                          const struct rank *rank, const struct number_set *cpus)
{
    return policy_apply(arena, &node->groups, rank,
                        locality_distances(arena, &node->locality, &node->groups, cpus));
}

bool placement_has_mps(const struct node *node)
{
    return node->set.under_mps || node->config.settings.of[KEY_MPS].word != MPS_KEEP;
}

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
    return claim_best(arena, store, &node->groups, choice, placement_has_mps(node),
                      local == UNKNOWN ? getpid() : local, diagnostics);
}

/* The usable GPUs, with each rank's GPU at the position of its local rank, since that is the device
 * that programs pick. Where ranks claim, only this rank's GPU is known. */
static struct gpu_group order_by_local_rank(struct arena *arena, const struct gpu_groups *groups,
                                            const struct placement *placement)
{
    const struct rank *rank = &placement->rank;
    struct gpu_group order = {arena_alloc(arena, groups->usable.count, sizeof *order.gpus),
                              groups->usable.count};
    bool *is_placed = arena_alloc(arena, order.count, sizeof *is_placed);
    order.gpus[rank_is_alone(rank) ? 0 : rank->local] = placement->group.gpus[0];
    is_placed[placement->claim.group] = true;
    for (int local = 0; !policy_needs_claim(placement->choice.policy) && local < rank->local_size;
         local++) {
        struct rank peer = rank_peer(rank, local);
        struct policy_choice choice = policy_apply(arena, groups, &peer, NULL);
        if (choice.count && !is_placed[choice.candidates[0].group]) {
            order.gpus[local] = groups->usable.gpus[choice.candidates[0].group];
            is_placed[choice.candidates[0].group] = true;
        }
    }
    for (int position = 0, next = 0; position < order.count; position++) {
        while (!order.gpus[position] && is_placed[next])
            next++;
        if (!order.gpus[position])
            order.gpus[position] = groups->usable.gpus[next++];
    }
    return order;
}

static int device_at(const struct placement *placement, int position)
{
    return placement->keeps_numbers ? placement->shown.gpus[position]->device : position;
}

/* Whether the list that the rank inherits, or the lack of one, shows it these GPUs in this order.
 */
static bool shows_the_same(const struct gpu_set *set, struct gpu_group shown)
{
    for (int i = 1; i < shown.count; i++)
        if (shown.gpus[i]->device < shown.gpus[i - 1]->device)
            return false;
    return shown.count == set->granted.count && !set->needs_new_list;
}

static void make_visible(struct arena *arena, const struct node *node, struct placement *placement)
{
    const struct gpu_groups *groups = &node->groups;
    const struct rank *rank = &placement->rank;
    struct gpu_group own = placement->group;
    placement->ordinals = arena_alloc(arena, own.count, sizeof(int));
    if (node->set.source == SET_DRIVER) {
        for (int i = 0; i < node->set.granted.count; i++)
            gpu_group_add(arena, &placement->shown, &node->set.granted.items[i]);
        placement->keeps_numbers = true;
        for (int i = 0; i < own.count; i++)
            placement->ordinals[i] = own.gpus[i]->device;
        return;
    }
    bool has_position =
        rank_is_alone(rank) || (rank->local != UNKNOWN && rank->local < groups->usable.count &&
                                rank->local_size <= groups->usable.count);
    placement->shown = placement->method == METHOD_MASK ? own
                       : groups->orders_by_local_rank && has_position
                           ? order_by_local_rank(arena, groups, placement)
                           : groups->visible;
    placement->keeps_numbers =
        (placement->method == METHOD_SELECT || node->set.source == SET_INHERITED) &&
        shows_the_same(&node->set, placement->shown);
    placement->visible = placement->keeps_numbers ? NULL
                         : placement->shown.gpus == groups->visible.gpus
                             ? groups->visible_list
                             : gpu_group_list(arena, placement->shown);
    for (int i = 0, position = 0; i < own.count; i++, position = 0) {
        while (placement->shown.gpus[position] != own.gpus[i])
            position++;
        placement->ordinals[i] = device_at(placement, position);
    }
}

/* Where the settings would show the rank more than the limit does, it is masked to what that has of
 * its own GPUs, or else to all that it has. */
static void keep_within_limit(struct arena *arena, const struct node *node,
                              struct placement *placement)
{
    struct diagnostics repeated = {0};
    struct gpu_list allowed =
        gpu_set_build(arena, node->limit, node->set.node_is_known ? &node->set.node : NULL, false,
                      &repeated)
            .granted;
    struct gpu_group within = {0}, own = {0};
    int shown_within = 0;
    diagnostics_free(&repeated);
    for (const struct gpu *entry = allowed.items; entry < allowed.items + allowed.count; entry++) {
        for (int i = 0; i < node->set.granted.count; i++) {
            const struct gpu *gpu = &node->set.granted.items[i];
            if (!text_same(gpu->entry, entry->entry) &&
                !(gpu->uuid && text_same(gpu->uuid, entry->uuid)))
                continue;
            gpu_group_add(arena, gpu_group_holds(placement->group, gpu) ? &own : &within, gpu);
            shown_within += gpu_group_holds(placement->shown, gpu);
            break;
        }
    }
    if (shown_within == placement->shown.count)
        return;
    placement->method = METHOD_MASK;
    placement->group = own.count ? own : within;
    make_visible(arena, node, placement);
    placement->visible = placement->group.count ? placement->visible : "-1";
}

struct placement placement_of_own_list(struct arena *arena, const struct node *node,
                                       const struct rank *rank, const struct number_set *cpus,
                                       struct diagnostics *diagnostics)
{
    struct placement placement = {.rank = *rank,
                                  .choice.policy = node->groups.policy,
                                  .group = node->groups.usable,
                                  .shown = node->groups.usable,
                                  .method = METHOD_NONE};
    placement.ordinals = arena_alloc(arena, placement.group.count, sizeof(int));
    for (int i = 0; i < placement.group.count; i++)
        placement.ordinals[i] = i;
    placement.binding = locality_bind(arena, &node->locality, rank, placement.group,
                                      placement.group, placement.claim, cpus, diagnostics);
    threads_count(&node->locality, rank, cpus, &placement.binding);
    return placement;
}

struct placement placement_decide(struct arena *arena, const struct node *node,
                                  const struct rank *rank, const struct number_set *cpus,
                                  struct claim_store *store, struct held_claim held,
                                  struct diagnostics *diagnostics)
{
    struct placement placement = {.rank = *rank, .method = METHOD_MASK};
    /* A list of all groups for each of many ranks would fill the memory of `plan`. */
    struct arena scratch = {0};
    placement.choice = placement_candidates(&scratch, node, rank, cpus);
    if (placement.choice.is_cpu_only) {
        placement.visible = "-1";
    } else if (node->set.granted.count) {
        placement.claim = pick_group(&scratch, node, &placement, store, held, diagnostics);
        placement.group = node->groups.items[placement.claim.group];
        placement.method = policy_method(arena, &node->config.settings, &node->set, &node->groups,
                                         rank, diagnostics);
        make_visible(arena, node, &placement);
        if (node->limit && node->set.source != SET_DRIVER)
            keep_within_limit(arena, node, &placement);
    }
    placement.choice.candidates = NULL;
    arena_free(&scratch);
    bool has_node_to_itself =
        placement.method == METHOD_SELECT && (rank->is_singleton || rank->local_size == 1);
    placement.binding = locality_bind(arena, &node->locality, rank, placement.group,
                                      has_node_to_itself ? node->groups.usable : placement.group,
                                      placement.claim, cpus, diagnostics);
    threads_count(&node->locality, rank, cpus, &placement.binding);
    return placement;
}

bool placement_owns(const struct placement *placement, int ordinal)
{
    for (int i = 0; i < placement->group.count; i++)
        if (placement->ordinals[i] == ordinal)
            return true;
    return false;
}

int placement_device_of(const struct placement *placement, const struct gpu *gpu)
{
    for (int i = 0; i < placement->shown.count; i++) {
        const struct gpu *shown = placement->shown.gpus[i];
        /* Without NVML, a list's number is all that is known of its GPU. */
        if (gpu->uuid && shown->uuid ? text_same(gpu->uuid, shown->uuid)
                                     : text_same(gpu->entry, shown->entry))
            return device_at(placement, i);
    }
    return UNKNOWN;
}

const struct gpu *placement_gpu_at(const struct placement *placement, int device)
{
    for (int i = 0; i < placement->shown.count; i++)
        if (device_at(placement, i) == device)
            return placement->shown.gpus[i];
    return NULL;
}

const char *placement_reason(struct arena *arena, const struct node *node,
                             const struct placement *placement)
{
    const struct policy_choice *choice = &placement->choice;
    if (placement->method == METHOD_NONE)
        return "the program's own " VISIBLE_VARIABLE;
    if (!choice->is_cpu_only && !placement->group.count)
        return gpu_set_why_empty(&node->set, &node->driver);
    if (!choice->is_cpu_only && node->set.source == SET_INHERITED && node->set.granted.count == 1)
        return "the only GPU in " VISIBLE_VARIABLE;
    if (!choice->is_cpu_only && node->groups.sharing != SHARED_BY_ALL)
        return node->groups.sharing == SHARED_BY_NONE ? "this rank's own " VISIBLE_VARIABLE
                                                      : "the least loaded in a " VISIBLE_VARIABLE
                                                        " that some ranks share";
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
    if (strict && !placement->group.count && placement->method != METHOD_NONE &&
        !placement->choice.is_cpu_only)
        diagnostics_fail(diagnostics, "no-gpu",
                         arena_printf(arena, "%s: this rank gets no GPU, because %s", strict,
                                      gpu_set_why_empty(&node->set, &node->driver)),
                         "give the job GPUs here, or list the rank in cpu-ranks");
}
