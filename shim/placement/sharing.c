#include "sharing.h"

static int count_on_gpu(struct arena *arena, const struct gpu_groups *groups,
                        const struct rank *rank, const struct gpu *gpu)
{
    int count = 0;
    for (int local = 0; local < rank->local_size; local++) {
        struct rank peer = rank_peer(rank, local);
        struct policy_choice choice = policy_apply(arena, groups, &peer, NULL);
        count += choice.count && gpu_group_holds(groups->items[choice.candidates[0].group], gpu);
    }
    return count;
}

int sharing_count(struct arena *arena, const struct node *node, const struct placement *placement)
{
    const struct gpu_groups *groups = &node->groups;
    const struct rank *rank = &placement->rank;
    int gpu_ranks = placement->choice.gpu_ranks, most = 0;
    if (!placement->group.count)
        return 0;
    if (groups->sharing == SHARED_BY_NONE ||
        (rank->local_size == UNKNOWN && !rank->launcher && !rank->has_unknown_launcher))
        return 1;
    /* A spawned rank's number may pass the local size. */
    if (gpu_ranks == UNKNOWN || rank->local >= rank->local_size ||
        (groups->sharing == SHARED_BY_SOME && gpu_ranks > 1))
        return UNKNOWN;
    if (policy_needs_claim(placement->choice.policy))
        return (gpu_ranks - 1) / groups->count + 1;
    for (int i = 0; i < placement->group.count; i++) {
        int count = count_on_gpu(arena, groups, rank, placement->group.gpus[i]);
        most = count > most ? count : most;
    }
    return most;
}

bool sharing_wants_mps(const struct settings *settings, int count)
{
    int word = settings->of[KEY_MPS].word;
    return count && (word == MPS_ALWAYS || (word == MPS_AUTO && count != 1));
}
