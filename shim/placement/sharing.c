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
    if (sharing_is_separate_run(&node->config.settings, rank))
        return settings_cap(&node->config.settings) == 1 ? 1 : UNKNOWN;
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

int sharing_fair_load(const struct node *node, const struct placement *placement)
{
    const struct rank *rank = &placement->rank;
    if (!rank_has_peers(rank) || placement->shown.count < 2 ||
        !gpu_group_holds(node->groups.usable, placement_gpu_at(placement, 0)))
        return 0;
    /* Where the launcher does not say, this rank's number is all that is known. */
    int ranks = placement->choice.gpu_ranks > 0 ? placement->choice.gpu_ranks : rank->local + 1;
    return ranks > 0 ? (ranks - 1) / node->groups.count + 1 : 1;
}

bool sharing_is_separate_run(const struct settings *settings, const struct rank *rank)
{
    return rank_is_alone(rank) && policy_needs_claim(settings->of[KEY_POLICY].word);
}

bool sharing_spreads_tasks(const struct settings *settings)
{
    const struct value *method = &settings->of[KEY_METHOD];
    return method->word != METHOD_MASK || method->origin.layer <= LAYER_BUILT_IN;
}

int sharing_mps_share(const struct settings *settings, int count, int runs)
{
    enum { WHOLE = 100, TOTAL = 200 }; /* NVIDIA's advice: the shares add up to two GPUs */
    enum { LEAST_UNDER_AUTO = 25 };    /* since a run keeps its share when the limit falls */
    int word = settings->of[KEY_MPS_SHARE].word, least = 1,
        clients = settings_cap(settings) ? settings_cap(settings) : count;
    if (word == WORD_OTHER)
        return settings_count(settings, KEY_MPS_SHARE);
    if (settings->of[KEY_MAX_PER_GPU].word == LIMIT_AUTO && clients < 1) {
        clients = runs < 1 ? 1 : runs;
        least = LEAST_UNDER_AUTO;
    }
    if (word == MPS_SHARE_ALL || clients < 1)
        return 0;
    int share = TOTAL / clients;
    return share < least ? least : share > WHOLE ? WHOLE : share;
}

bool sharing_wants_mps(const struct node *node, const struct placement *placement, int count)
{
    /* The daemon of ranks that share holds all GPUs that they see, and so locks others out of one
     * in exclusive mode. */
    bool would_be_locked_out = count && placement->shown.count > placement->group.count &&
                               placement->choice.gpu_ranks > node->groups.count &&
                               placement->group.gpus[0]->compute_mode == COMPUTE_EXCLUSIVE;
    int word = node->config.settings.of[KEY_MPS].word;
    return count &&
           (word == MPS_ALWAYS || (word == MPS_AUTO && (count != 1 || would_be_locked_out)));
}
