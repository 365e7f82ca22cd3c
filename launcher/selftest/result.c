#include "result.h"

#include "findings/cures.h"
#include "rank/slurm.h"
#include "util/environment.h"
#include "util/text.h"

#include <stdlib.h>

enum link_kind { KIND_TO_GPU, KIND_FROM_GPU, KIND_WITHIN_GPU, KIND_BETWEEN_GPUS, KIND_COUNT };

struct judge {
    struct arena *arena;
    const struct record *record;
    struct circumstances node;
    struct node_test_result result;
    struct named_link {
        struct link *link;
        const char *name;
    } * links[KIND_COUNT];
    int counts[KIND_COUNT];
};

static void find(struct judge *judge, enum finding finding, const char *detail)
{
    findings_add(
        judge->arena, &judge->result.findings,
        (struct found){finding, cure_for(finding, judge->record, judge->node), judge->record});
    string_list_add(judge->arena, &judge->result.details[finding], detail);
}

static void judge_link(struct judge *judge, struct link *link, enum link_kind kind,
                       const char *name)
{
    if (link->outcome == WORKED)
        ARENA_PUSH(judge->arena, judge->links[kind], judge->counts[kind],
                   (struct named_link){link, name});
    else if (link->outcome == WRONG_BYTES)
        find(judge, FOUND_WRONG_BYTES, name);
    else if (link->outcome == REFUSED && kind >= KIND_WITHIN_GPU)
        find(judge, FOUND_NO_IPC,
             arena_printf(judge->arena, "%s (CUDA error %d)", name, link->error));
}

static int by_speed(const void *a, const void *b)
{
    double left = ((const struct named_link *)a)->link->speed,
           right = ((const struct named_link *)b)->link->speed;
    return (left > right) - (left < right);
}

static void find_slow(struct judge *judge, struct named_link *links, int count)
{
    qsort(links, count, sizeof *links, by_speed);
    double median = (links[(count - 1) / 2].link->speed + links[count / 2].link->speed) / 2;
    for (int i = 0; i < count && links[i].link->speed < median / 2; i++) {
        links[i].link->is_slow = true;
        find(judge, FOUND_SLOW_LINK, links[i].name);
    }
}

static void judge_rank(struct judge *judge, const struct node_test *test, struct tested_rank *rank)
{
    struct arena *arena = judge->arena;
    const struct seat *seat = &rank->seat;
    const char *name = arena_printf(arena, "rank %d", node_test_rank_number(rank));
    judge->node.facts = *seat->pci && !seat->is_placed ? FACT_OBSERVED : 0;
    if (rank->failure)
        find(judge, FOUND_RANK_FAILED, arena_printf(arena, "%s (%s)", name, rank->failure));
    if (*seat->pci && !seat->is_placed)
        find(judge, FOUND_WRONG_GPU, arena_printf(arena, "%s (not placed)", name));
    else if (*seat->pci && *seat->meant_pci && !text_same(seat->pci, seat->meant_pci))
        find(judge, FOUND_WRONG_GPU,
             arena_printf(arena, "%s (on %s instead of %s)", name, seat->pci, seat->meant_pci));
    judge_link(judge, &rank->host[0], KIND_TO_GPU, arena_printf(arena, "%s to its GPU", name));
    judge_link(judge, &rank->host[1], KIND_FROM_GPU, arena_printf(arena, "%s from its GPU", name));
    for (int i = 0; i < test->count; i++) {
        const struct tested_rank *owner = &test->ranks[i];
        if (rank->reads[i].outcome != NOT_TRIED)
            judge_link(
                judge, &rank->reads[i],
                text_same(seat->identity, owner->seat.identity) ? KIND_WITHIN_GPU
                                                                : KIND_BETWEEN_GPUS,
                arena_printf(arena, "%s reading rank %d", name, node_test_rank_number(owner)));
    }
}

struct node_test_result node_test_judge(struct arena *arena, struct node_test *test,
                                        const struct record *record)
{
    const char *list = environment_get(VISIBLE_VARIABLE);
    struct judge judge = {
        .arena = arena,
        .record = record,
        .node = {.is_bound_by_slurm = slurm_gpu_binding(arena, 0, 1, 1) != SLURM_UNBOUND,
                 .counts_fastest_first = list && text_is_digit(*list) &&
                                         !text_same(getenv("CUDA_DEVICE_ORDER"), "PCI_BUS_ID")}};
    for (int i = 0; i < test->count; i++)
        judge_rank(&judge, test, &test->ranks[i]);
    if (test->missing)
        find(&judge, FOUND_RANK_FAILED, arena_printf(arena, "%d that never came", test->missing));
    for (enum link_kind kind = 0; kind < KIND_COUNT; kind++)
        if (judge.counts[kind])
            find_slow(&judge, judge.links[kind], judge.counts[kind]);
    return judge.result;
}
