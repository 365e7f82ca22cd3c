#include "rules.h"

#include "config/list.h"
#include "cures.h"
#include "util/text.h"

#include <stdlib.h>

static int by_gpu(const void *a, const void *b)
{
    const struct record_gpu *left = a, *right = b;
    return left->index != right->index
               ? (left->index > right->index) - (left->index < right->index)
               : (left->identity > right->identity) - (left->identity < right->identity);
}

static int by_identity(const void *a, const void *b)
{
    const struct record_gpu *left = a, *right = b;
    return (left->identity > right->identity) - (left->identity < right->identity);
}

static void tally_gpus(struct arena *arena, struct records node, struct node_findings *judged)
{
    struct gpu_tally *all = NULL;
    int count = 0, offered = 0;
    for (const struct record *rank = node.items; rank < node.items + node.count; rank++) {
        for (int i = 0; i < rank->gpu_count; i++) {
            int is_there = !i || !(rank->facts & FACT_MOVED_ON);
            ARENA_PUSH(arena, all, count,
                       (struct gpu_tally){rank->gpus[i], is_there,
                                          is_there && rank->facts & FACT_MPS_OFF});
        }
        int usable = rank->usable_gpus < 0 ? rank->node_gpus : rank->usable_gpus;
        offered = usable > offered ? usable : offered;
        judged->facts |=
            rank->gpu_count ? rank->facts : rank->facts & (FACT_OBSERVED | FACT_MASK | FACT_SELECT);
    }
    judged->used = all;
    if (count)
        qsort(all, count, sizeof *all, by_identity);
    for (int i = 0; i < count; i++) {
        if (judged->used_count && !by_identity(&all[judged->used_count - 1], &all[i])) {
            all[judged->used_count - 1].ranks += all[i].ranks;
            all[judged->used_count - 1].ranks_without_mps += all[i].ranks_without_mps;
        } else {
            all[judged->used_count++] = all[i];
        }
    }
    if (count)
        qsort(all, judged->used_count, sizeof *all, by_gpu);
    judged->idle_count = offered > judged->used_count ? offered - judged->used_count : 0;
}

static bool is_within(const struct number_set *inner, const struct number_set *outer)
{
    for (int i = 0; i < inner->count; i++)
        if (!number_set_contains(outer, inner->items[i]))
            return false;
    return inner->count > 0;
}

/* The CPUs of a rank that has fewer than the ranks which are confined to them, or NULL. */
static const char *crowded_cpus(struct arena *arena, struct records node)
{
    enum { MOST_BINDINGS = 1024 };
    struct binding_tally {
        const char *text;
        struct number_set cpus; /* empty where they are many enough */
        size_t ranks;
    } *bindings = NULL;
    int count = 0;
    for (const struct record *rank = node.items;
         rank < node.items + node.count && count < MOST_BINDINGS; rank++) {
        int i = 0;
        while (i < count && !text_same(bindings[i].text, rank->affinity))
            i++;
        if (i == count) {
            struct list counted = {0}, list = {0};
            bool is_tight = rank->affinity &&
                            !list_parse(NULL, LIST_NUMBERS_PER_RANK, rank->affinity, &counted) &&
                            (size_t)counted.item_count < node.count &&
                            (rank->node_cpus < 0 || counted.item_count < rank->node_cpus) &&
                            !list_parse(arena, LIST_NUMBERS_PER_RANK, rank->affinity, &list);
            ARENA_PUSH(arena, bindings, count,
                       (struct binding_tally){rank->affinity,
                                              is_tight ? list_numbers(arena, &list, list.entries[0])
                                                       : (struct number_set){0},
                                              0});
        }
        bindings[i].ranks++;
    }
    for (int outer = 0; outer < count; outer++) {
        size_t confined = 0;
        for (int inner = 0; bindings[outer].cpus.count && inner < count; inner++)
            confined +=
                is_within(&bindings[inner].cpus, &bindings[outer].cpus) ? bindings[inner].ranks : 0;
        if (confined > (size_t)bindings[outer].cpus.count)
            return bindings[outer].text;
    }
    return NULL;
}

const struct gpu_tally *rules_tally(const struct node_findings *judged, unsigned identity)
{
    for (int i = 0; i < judged->used_count; i++)
        if (judged->used[i].gpu.identity == identity)
            return &judged->used[i];
    return NULL;
}

static bool is_on_shared_gpu(const struct node_findings *judged, const struct record *rank)
{
    for (int i = 0; judged->is_shared && i < rank->gpu_count; i++)
        if (rules_tally(judged, rank->gpus[i].identity)->ranks > 1)
            return true;
    return false;
}

/* Of the ranks that crowd a GPU, one that is where the default would put it is not at fault. */
static bool is_misplaced(const struct node_findings *judged, const struct record *rank)
{
    return rank->facts & FACT_LEFT ||
           (!(judged->facts & FACT_LEFT) &&
            rank->gpus->index != rank->local % (judged->used_count + judged->idle_count));
}

static struct circumstances circumstances_of(struct records node, const struct record *rank)
{
    struct circumstances result = {.facts = rank->facts,
                                   .has_more_ranks_than_cpus =
                                       rank->node_cpus > 0 && node.count > (size_t)rank->node_cpus};
    for (const struct record *peer = node.items; peer < node.items + node.count; peer++) {
        result.has_rank_without_gpu |= !peer->gpu_count;
        if (peer->gpu_count && text_same(peer->program, rank->program))
            result.facts |= peer->facts;
    }
    return result;
}

/* Once for each program. */
static void blame(struct arena *arena, struct records node, struct node_findings *judged,
                  enum finding finding, const struct record *rank)
{
    for (int i = 0; i < judged->findings.count; i++)
        if (judged->findings.items[i].finding == finding &&
            text_same(judged->findings.items[i].rank->program, rank->program))
            return;
    findings_add(
        arena, &judged->findings,
        (struct found){finding, cure_for(finding, rank, circumstances_of(node, rank)), rank});
}

static void judge_sharing(struct arena *arena, struct records node, struct node_findings *judged)
{
    bool has_culprit = false;
    for (const struct record *rank = node.items; rank < node.items + node.count; rank++)
        has_culprit |=
            judged->idle_count && is_on_shared_gpu(judged, rank) && is_misplaced(judged, rank);
    for (const struct record *rank = node.items; rank < node.items + node.count; rank++) {
        if (!is_on_shared_gpu(judged, rank) || (has_culprit && !is_misplaced(judged, rank)))
            continue;
        if (judged->idle_count)
            blame(arena, node, judged, FOUND_IDLE_GPUS, rank);
        if (rank->facts & FACT_MPS_OFF && !(rank->facts & FACT_KEEPS_MPS))
            blame(arena, node, judged, FOUND_SHARED_WITHOUT_MPS, rank);
    }
}

struct node_findings rules_judge(struct arena *arena, struct records node)
{
    struct node_findings judged = {0};
    tally_gpus(arena, node, &judged);
    /* Separate runs may have had their GPU and their cores one after another. */
    bool are_peers = !(node.items->facts & FACT_ALONE);
    for (int i = 0; are_peers && i < judged.used_count; i++)
        judged.is_shared |= judged.used[i].ranks > 1;
    judge_sharing(arena, node, &judged);
    const char *crowded = are_peers ? crowded_cpus(arena, node) : NULL;
    /* A node's only rank is meant to use what it likes. */
    bool has_peers = are_peers && (node.count > 1 || node.items->local_size > 1);
    for (const struct record *rank = node.items; rank < node.items + node.count; rank++) {
        fact_set facts = rank->facts;
        if (crowded && text_same(rank->affinity, crowded) && !(facts & FACT_KEEPS_CPUS))
            blame(arena, node, &judged, FOUND_SHARED_CORES, rank);
        if (facts & FACT_NEVER_WORKED && judged.idle_count && !judged.is_shared &&
            !(facts & FACT_ALONE && judged.used_count))
            blame(arena, node, &judged, FOUND_UNUSED_GPUS, rank);
        if (!rank->gpu_count)
            continue;
        /* Where it has picked a crowded GPU, the cure of idle-gpus mends both. */
        if (facts & FACT_MOVED && has_peers && !(facts & FACT_LAZY) &&
            !(facts & FACT_PICKS_BY_NUMBER && judged.idle_count && is_on_shared_gpu(&judged, rank)))
            blame(arena, node, &judged, FOUND_MOVED, rank);
        if (facts & FACT_NO_CONTEXT && !(facts & FACT_LAZY))
            blame(arena, node, &judged, FOUND_NO_CONTEXT, rank);
        if (facts & FACT_FAR && !(facts & FACT_KEEPS_CPUS))
            blame(arena, node, &judged, FOUND_FAR, rank);
    }
    return judged;
}
