#include "choose.h"

/* How many of the `count` world ranks from `first` on are in cpu-ranks. */
static int cpu_ranks_among(const struct scheme *scheme, const struct rank *rank, long long first,
                           int count)
{
    if (rank->world == UNKNOWN)
        return 0;
    long long end = first + count;
    long long tail = rank->world_size == UNKNOWN || !scheme->last_cpu_ranks
                         ? end
                         : (long long)rank->world_size - scheme->last_cpu_ranks;
    tail = tail < first ? first : tail > end ? end : tail;
    return numbers_below(&scheme->cpu_ranks, tail) - numbers_below(&scheme->cpu_ranks, first) +
           (int)(end - tail);
}

static void offer_all(struct arena *arena, const struct scheme *scheme, const int *distances,
                      struct choice *choice)
{
    choice->candidates = arena_alloc(arena, scheme->group_count, sizeof(struct candidate));
    for (int group = 0; group < scheme->group_count; group++) {
        if (!scheme->groups[group].count)
            continue;
        struct candidate next = {group, distances ? distances[group] : 0};
        int place = choice->count++;
        for (; place && choice->candidates[place - 1].distance > next.distance; place--)
            choice->candidates[place] = choice->candidates[place - 1];
        choice->candidates[place] = next;
    }
    choice->is_cpu_only = scheme->group_count && !choice->count;
}

struct choice choose(struct arena *arena, const struct scheme *scheme, const struct rank *rank,
                     const int *distances)
{
    struct choice choice = {.policy = scheme->policy, .sharers = rank->local_size};
    int position = rank->local;
    if (position != UNKNOWN) {
        long long first = (long long)rank->world - rank->local;
        position -= cpu_ranks_among(scheme, rank, first, rank->local);
        if (choice.sharers != UNKNOWN)
            choice.sharers -= cpu_ranks_among(scheme, rank, first, rank->local_size);
    } else if (!policy_needs_claim(choice.policy)) {
        choice.policy = POLICY_FIRST_FREE;
    }

    choice.is_cpu_only = choice.is_cpu_rank = cpu_ranks_among(scheme, rank, rank->world, 1);
    if (choice.is_cpu_rank || !scheme->group_count)
        return choice;
    if (policy_needs_claim(choice.policy)) {
        offer_all(arena, scheme, choice.policy == POLICY_NEAREST ? distances : NULL, &choice);
        return choice;
    }

    /* A spawned rank's position may pass the local size. */
    int group =
        choice.policy == POLICY_BLOCK && choice.sharers > 0
            ? (int)((long long)(position % choice.sharers) * scheme->group_count / choice.sharers)
            : position % scheme->group_count;
    choice.is_cpu_only = !scheme->groups[group].count;
    if (!choice.is_cpu_only)
        ARENA_PUSH(arena, choice.candidates, choice.count, (struct candidate){group, 0});
    return choice;
}

enum method choose_method(const struct settings *settings, const struct set *set,
                          const struct scheme *scheme, const struct rank *rank, struct notes *notes)
{
    enum method asked = settings->of[KEY_METHOD].word;
    if (set->source == SET_DRIVER) {
        if (asked == METHOD_MASK)
            notes_add(
                notes, NOTE_NODE,
                "%s: without NVML the GPUs cannot be counted before CUDA starts, so select is "
                "used; set " VISIBLE_VARIABLE " to the GPUs that the job may use",
                settings_cite(notes->arena, settings, KEY_METHOD));
        return METHOD_SELECT;
    }
    for (int i = 0; i < scheme->pool.count; i++)
        if (scheme->pool.gpus[i]->is_instance)
            return METHOD_MASK; /* a process sees one instance, however many are listed */
    if (asked != METHOD_AUTO)
        return asked;
    bool is_only_rank = rank->local == 0 && rank->local_size == 1;
    return is_only_rank || (set->under_mps && set->source == SET_NODE) ? METHOD_SELECT
                                                                       : METHOD_MASK;
}
