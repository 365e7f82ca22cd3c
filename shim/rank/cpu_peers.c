#include "cpu_peers.h"

#include "job.h"
#include "util/clock.h"

enum { PATIENCE_MS = 2000 };

struct number_set cpu_peers_find(struct arena *arena, const struct settings *settings,
                                 const struct rank *rank)
{
    struct number_set found = {0};
    if (!settings_mention(settings, KEY_CPU_RANKS, CPU_RANKS_ALL) || rank->local == UNKNOWN ||
        rank->world == UNKNOWN)
        return found;

    bool is_cpu_rank = settings->of[KEY_CPU_RANKS].word == CPU_RANKS_ALL;
    if (is_cpu_rank)
        job_show_marker(rank, arena_printf(arena, "no-gpu %d", rank->local));
    job_show_marker(rank, arena_printf(arena, "here %d", rank->local));
    if (is_cpu_rank || settings->of[KEY_POLICY].word != POLICY_BLOCK)
        return found;

    long long deadline = clock_ms() + PATIENCE_MS;
    for (int local = 0; local < rank->local_size; local++)
        if (job_await_marker(rank, arena_printf(arena, "here %d", local), deadline) &&
            job_await_marker(rank, arena_printf(arena, "no-gpu %d", local), 0))
            number_set_add(arena, &found, rank_peer(rank, local).world);
    return found;
}
