#include "threads.h"

static bool overlap(const struct number_set *a, const struct number_set *b)
{
    for (int i = 0; i < a->count; i++)
        if (number_set_contains(b, a->items[i]))
            return true;
    return false;
}

/* Each GPU is taken to have one process, or as many as its cap, where no launcher says better. */
static int processes_per_gpu(const struct locality *locality, const struct rank *rank)
{
    int cap = locality->settings->auto_cap ? locality->settings->auto_cap
                                           : settings_cap(locality->settings);
    return cap && (rank_is_alone(rank) || rank->local_size == UNKNOWN) ? cap : 1;
}

static int count_sharers(struct arena *arena, const struct locality *locality,
                         const struct rank *rank, const struct binding *binding,
                         const struct number_set *cores)
{
    int per_gpu = processes_per_gpu(locality, rank), sharers = 0;
    bool has_unseen_peers = rank_is_alone(rank)
                                ? policy_needs_claim(locality->settings->of[KEY_POLICY].word)
                                : rank->local_size == UNKNOWN;
    int ranks = has_unseen_peers       ? per_gpu * locality->gpu_groups
                : rank->local_size > 0 ? rank->local_size
                                       : 1;
    if (binding->cpus.count && locality->cores && binding->rank_index != UNKNOWN) {
        for (int i = 0; i < locality->rank_count; i++)
            sharers += overlap(cores, &locality->cores[i]) ? per_gpu : 0;
        return sharers < ranks ? sharers : ranks;
    }
    if (binding->cpus.count) {
        for (int local = 0; local < ranks; local++) {
            struct number_set theirs = list_numbers(
                arena, &locality->cpus, locality->cpus.entries[local % locality->cpus.entry_count]);
            sharers += overlap(&binding->cpus, &theirs);
        }
        return sharers;
    }
    /* A launcher binds all its ranks alike, and spreads them over the job's cores. */
    return (int)(((long long)ranks * cores->count - 1) / locality->topology->core_count + 1);
}

void threads_count(const struct locality *locality, const struct rank *rank,
                   const struct number_set *launcher_cpus, struct binding *binding)
{
    if (!locality->topology || !locality->counts_cores)
        return;
    struct arena scratch = {0};
    struct number_set cpus = binding->cpus.count ? binding->cpus
                             : launcher_cpus->count
                                 ? *launcher_cpus
                                 : topology_all_cpus(&scratch, locality->topology);
    struct number_set cores = topology_cores_of(&scratch, locality->topology, &cpus);
    int sharers = count_sharers(&scratch, locality, rank, binding, &cores),
        word = locality->settings->of[KEY_THREADS].word;
    sharers = sharers > 1 ? sharers : 1;
    binding->binds_threads = sharers == 1 && word != THREADS_KEEP;
    binding->cores = cores.count > sharers ? cores.count / sharers : 1;
    binding->threads = word == THREADS_CORES  ? binding->cores
                       : word == THREADS_KEEP ? 0
                       : cpus.count > sharers ? cpus.count / sharers
                                              : 1;
    arena_free(&scratch);
}
