#include "policy.h"

/* How many of the `count` world ranks from `first` on are in cpu-ranks. */
static int cpu_ranks_among(const struct gpu_groups *groups, const struct rank *rank,
                           long long first, int count)
{
    if (rank->world == UNKNOWN)
        return 0;
    long long end = first + count;
    long long tail = rank->world_size == UNKNOWN || !groups->last_cpu_ranks
                         ? end
                         : (long long)rank->world_size - groups->last_cpu_ranks;
    tail = tail < first ? first : tail > end ? end : tail;
    return number_set_count_below(&groups->cpu_ranks, tail) -
           number_set_count_below(&groups->cpu_ranks, first) + (int)(end - tail);
}

static void offer_all(struct arena *arena, const struct gpu_groups *groups, const int *distances,
                      struct policy_choice *choice)
{
    choice->candidates = arena_alloc(arena, groups->count, sizeof(struct candidate));
    for (int group = 0; group < groups->count; group++) {
        if (!groups->items[group].count)
            continue;
        struct candidate next = {group, distances ? distances[group] : 0};
        int position = choice->count++;
        for (; position && choice->candidates[position - 1].distance > next.distance; position--)
            choice->candidates[position] = choice->candidates[position - 1];
        choice->candidates[position] = next;
    }
    choice->is_cpu_only = groups->count && !choice->count;
}

struct policy_choice policy_apply(struct arena *arena, const struct gpu_groups *groups,
                                  const struct rank *rank, const int *distances)
{
    struct policy_choice choice = {.policy = groups->policy, .gpu_ranks = rank->local_size};
    int position = rank->local;
    if (position != UNKNOWN) {
        long long first = (long long)rank->world - rank->local;
        position -= cpu_ranks_among(groups, rank, first, rank->local);
        if (choice.gpu_ranks != UNKNOWN)
            choice.gpu_ranks -= cpu_ranks_among(groups, rank, first, rank->local_size);
    }
    /* A local rank says nothing about a rank's position among those that share its list. */
    if ((position == UNKNOWN || groups->sharing == SHARED_BY_SOME) &&
        !policy_needs_claim(choice.policy) && (position == UNKNOWN || groups->policy != POLICY_MAP))
        choice.policy = POLICY_FIRST_FREE;

    choice.is_cpu_only = choice.is_cpu_rank =
        groups->all_are_cpu_ranks || cpu_ranks_among(groups, rank, rank->world, 1);
    if (choice.is_cpu_rank || !groups->count)
        return choice;
    if (policy_needs_claim(choice.policy)) {
        offer_all(arena, groups, choice.policy == POLICY_NEAREST ? distances : NULL, &choice);
        return choice;
    }

    /* A spawned rank's position may pass the local size. */
    int group =
        choice.policy == POLICY_BLOCK && choice.gpu_ranks > 0
            ? (int)((long long)(position % choice.gpu_ranks) * groups->count / choice.gpu_ranks)
            : position % groups->count;
    choice.is_cpu_only = !groups->items[group].count;
    if (!choice.is_cpu_only)
        ARENA_PUSH(arena, choice.candidates, choice.count, (struct candidate){group, 0});
    return choice;
}

/* Whether each of the node's ranks finds its GPU at its local rank, modulo the number of GPUs, in a
 * list that shows them all. That is where programs look for it. */
static bool one_list_serves_all(const struct gpu_groups *groups, const struct rank *rank)
{
    if (groups->cpu_ranks.count || groups->last_cpu_ranks)
        return false;
    for (int i = 0; i < groups->count; i++)
        if (groups->items[i].count != 1)
            return false;
    int ranks = rank->local_size > rank->local ? rank->local_size : rank->local + 1;
    if (groups->policy == POLICY_MAP) {
        /* Both repeat after this many ranks. */
        int period = groups->count * groups->visible.count;
        for (int local = 0; local < ranks && local < period; local++)
            if (groups->items[local % groups->count].gpus[0] !=
                groups->visible.gpus[local % groups->visible.count])
                return false;
        return rank->local != UNKNOWN || groups->count == groups->visible.count;
    }
    return groups->policy == POLICY_LOCAL_RANK || groups->count == 1 || rank_is_alone(rank) ||
           (rank->local != UNKNOWN && ranks <= groups->count);
}

enum method policy_method(struct arena *arena, const struct settings *settings,
                          const struct gpu_set *set, const struct gpu_groups *groups,
                          const struct rank *rank, struct diagnostics *diagnostics)
{
    bool is_only_rank = rank->is_singleton || (rank->local == 0 && rank->local_size == 1);
    enum method asked = settings->of[KEY_METHOD].word;
    /* A built-in mask keeps ranks apart, which one that has the node to itself does not need. */
    if (asked == METHOD_MASK && settings->of[KEY_METHOD].origin.layer == LAYER_BUILT_IN &&
        (set->source == SET_DRIVER || (is_only_rank && groups->policy == POLICY_LOCAL_RANK &&
                                       one_list_serves_all(groups, rank))))
        asked = METHOD_SELECT;
    if (set->source == SET_DRIVER) {
        if (asked == METHOD_MASK)
            diagnostics_warn(diagnostics, SCOPE_NODE, "cannot-mask",
                             arena_printf(arena,
                                          "%s: without NVML the GPUs cannot be counted before CUDA "
                                          "starts, so select is used",
                                          settings_cite(arena, settings, KEY_METHOD)),
                             "set " VISIBLE_VARIABLE " to the GPUs that the job may use");
        return METHOD_SELECT;
    }
    if (groups->sharing == SHARED_BY_NONE)
        return METHOD_MASK; /* of the whole list, which hides nothing */
    if (!gpu_set_can_show(set, groups->usable)) {
        if (asked == METHOD_SELECT && settings->of[KEY_METHOD].origin.layer > LAYER_SITE)
            diagnostics_prescribe(
                diagnostics, SCOPE_NODE, "cannot-select",
                arena_printf(
                    arena,
                    "%s: with MIG, one process cannot see all of these GPUs, so mask is used",
                    settings_cite(arena, settings, KEY_METHOD)),
                (struct cure){
                    .settings = "method = mask",
                    .advice =
                        "use only instances, one to each GPU instance, with driver 570 or later"});
        return METHOD_MASK;
    }
    if (asked != METHOD_AUTO)
        return asked;
    if (is_only_rank || (set->under_mps && !set->daemon_is_ours && set->source == SET_NODE))
        return METHOD_SELECT;
    if (rank_is_alone(rank) && policy_needs_claim(groups->policy))
        return METHOD_MASK;
    return one_list_serves_all(groups, rank) ? METHOD_SELECT : METHOD_MASK;
}
