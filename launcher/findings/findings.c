#include "findings.h"

#include "config/list.h"

#include <stdlib.h>

const struct finding_row finding_table[FINDING_COUNT] = {
    [FOUND_IDLE_GPUS] = {"idle-gpus", "ranks share a GPU while another is idle"},
    [FOUND_MOVED] = {"moved", "a rank left the GPU that it was given"},
    [FOUND_NO_CONTEXT] = {"no-context", "MPI started before a rank had its CUDA context"},
    [FOUND_SHARED_WITHOUT_MPS] = {"shared-without-mps", "ranks take turns on a GPU, with no MPS"},
    [FOUND_SHARED_CORES] = {"shared-cores", "ranks are bound to fewer cores than they are"},
    [FOUND_FAR] = {"far", "a rank runs far from its GPU"},
    [FOUND_MISSING_RANKS] =
        {"missing-ranks",
         "some ranks never reported, as when the library does not reach their node"},
};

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

static void tally_gpus(struct arena *arena, struct records node, struct verdict *verdict)
{
    struct gpu_tally *all = NULL;
    int count = 0, offered = 0;
    for (const struct record *rank = node.items; rank < node.items + node.count; rank++) {
        for (int i = 0; i < rank->gpu_count; i++) {
            int is_there =
                !i || !(rank->facts & FACT_LATER_LINE); /* the others are GPUs that it has left */
            ARENA_PUSH(arena, all, count,
                       (struct gpu_tally){rank->gpus[i], is_there,
                                          is_there && rank->facts & FACT_MPS_OFF});
        }
        offered = rank->node_gpus > offered ? rank->node_gpus : offered;
        verdict->facts |= rank->gpu_count ? rank->facts : rank->facts & FACT_OBSERVED;
    }
    verdict->used = all;
    if (count)
        qsort(all, count, sizeof *all, by_identity);
    for (int i = 0; i < count; i++) {
        if (verdict->used_count && !by_identity(&all[verdict->used_count - 1], &all[i])) {
            all[verdict->used_count - 1].ranks += all[i].ranks;
            all[verdict->used_count - 1].ranks_without_mps += all[i].ranks_without_mps;
        } else {
            all[verdict->used_count++] = all[i];
        }
    }
    if (count)
        qsort(all, verdict->used_count, sizeof *all, by_gpu);
    verdict->idle_count = offered > verdict->used_count ? offered - verdict->used_count : 0;
}

static bool is_within(const struct number_set *inner, const struct number_set *outer)
{
    for (int i = 0; i < inner->count; i++)
        if (!number_set_contains(outer, inner->items[i]))
            return false;
    return inner->count > 0;
}

/* Whether some rank's CPUs are fewer than the ranks that are confined to them. */
static bool shares_cores(struct arena *arena, struct records node)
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
        while (i < count && bindings[i].text != rank->affinity)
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
            return true;
    }
    return false;
}

/* Where we only observe, a setting needs `enable` beside it to take effect. */
#define WITH_ENABLE(setting) "enable = yes\n" setting
#define CURE(facts, setting) ((facts)&FACT_OBSERVED ? WITH_ENABLE(setting) : (setting))

static const char *cure_for_leaving(unsigned facts)
{
    return facts & FACT_LIST_TOO_LATE ? "context = lazy" : CURE(facts, "method = mask");
}

static const char *cure_for_idle_gpus(unsigned facts, struct records node)
{
    if (facts & (FACT_OBSERVED | FACT_MOVED | FACT_LIST_TOO_LATE))
        return cure_for_leaving(facts);
    if (!(facts & (FACT_MASK | FACT_SELECT)))
        return "# take the assignment to CUDA_VISIBLE_DEVICES out of the program";
    if (facts & FACT_MAP)
        return "policy = local-rank";
    for (size_t i = 0; i < node.count; i++) {
        if (!node.items[i].gpu_count) /* which leaves a gap in the local ranks */
            return "policy = first-free";
        if (node.items[i].gpu_count > 1)
            return "gpus-per-rank = 1";
    }
    return "devices = all";
}

static const char *cure_for_no_context(unsigned facts)
{
    if (facts & FACT_OBSERVED)
        return "enable = yes";
    if (facts & FACT_LAZY)
        return "context = early";
    return facts & (FACT_MASK | FACT_SELECT)
               ? "gpuaffinity doctor"
               : "# set CUDA_VISIBLE_DEVICES to one GPU before MPI starts";
}

struct verdict findings_judge(struct arena *arena, struct records node)
{
    struct verdict verdict = {0};
    tally_gpus(arena, node, &verdict);
    unsigned facts = verdict.facts;
    const char **cures = verdict.cures;
    for (int i = 0; i < verdict.used_count; i++) {
        if (verdict.used[i].ranks > 1 && verdict.idle_count)
            cures[FOUND_IDLE_GPUS] = cure_for_idle_gpus(facts, node);
        if (verdict.used[i].ranks > 1 && verdict.used[i].ranks_without_mps)
            cures[FOUND_SHARED_WITHOUT_MPS] = facts & FACT_MPS_FAILED
                                                  ? "gpuaffinity doctor --mps auto"
                                                  : CURE(facts, "mps = auto");
    }
    /* A node's only rank is meant to use what it likes. */
    if (facts & FACT_MOVED && (node.count > 1 || node.items->local_size > 1))
        cures[FOUND_MOVED] = cure_for_leaving(facts);
    if (facts & FACT_NO_CONTEXT)
        cures[FOUND_NO_CONTEXT] = cure_for_no_context(facts);
    if (shares_cores(arena, node))
        cures[FOUND_SHARED_CORES] = CURE(facts, "cpus = near");
    if (facts & FACT_FAR)
        cures[FOUND_FAR] = CURE(facts, "cpus = near");
    return verdict;
}
