#include "unit.h"

#include "common/memory_claim_store.h"

static struct node *node_with(const char *config, int gpu_count, const char *list)
{
    struct node *node = arena_alloc(arena, 1, sizeof *node);
    struct gpu_list gpus = some_gpus(gpu_count);
    node->config.settings = settings_from(config);
    node->set = gpu_set_build(arena, list, &gpus, false, diagnostics);
    gpu_groups_build(arena, &node->groups, &node->config.settings, &node->set, &NO_RANK,
                     SHARED_BY_ALL, diagnostics);
    ck_assert_pstr_eq(error_text(), NULL);
    return node;
}

static struct placement placement_of(const struct node *node, struct rank rank,
                                     struct claim_store *store)
{
    return placement_decide(arena, node, &rank, &(struct number_set){0}, store,
                            (struct held_claim){0}, diagnostics);
}

/* The second node of three, with `ranks` ranks on each. */
static const struct {
    const char *config;
    int gpus, ranks;
    const char *expected;
} cases[] = {
    {"", 4, 6, "kept kept kept kept kept kept"},
    {"method = mask", 4, 8, "0 1 2 3 0 1 2 3"},
    {"policy = block", 4, 4, "kept kept kept kept"},
    {"map = 1,0", 2, 3, "1,0 1,0 1,0"},
    {"map = 1,0", 4, 3, "1 0 1"},
    {"map = 0,0,1,1", 2, 4, "0 0 1 1"},
    {"devices = 3,1", 4, 3, "3,1 3,1 3,1"},
    {"policy = block", 4, 8, "0 0 1 1 2 2 3 3"},
    {"policy = block", 4, 6, "0 0 1 2 2 3"},
    {"policy = block", 4, 2, "0,2,1,3 0,2,1,3"},
    {"policy = first-free", 4, 6, "0 1 2 3 0 1"},
    {"map = none,0,1", 4, 5, "-1 0 1 -1 0"},
    {"map = 0+1,3+2", 4, 3, "0,1 3,2 0,1"},
    {"devices = 3,1-2\nmap = 2,0", 4, 2, "2,3,1 2,3,1"},
    {"gpus-per-rank = 2", 5, 3, "0,1 2,3 0,1"},
    {"gpus-per-rank = 2\ndevices = 3,0,2,1\npolicy = block", 4, 4, "3,0 3,0 2,1 2,1"},
    {"cpu-ranks = 0,5,7", 4, 5, "-1 0 -1 1 2"},
    {"cpu-ranks = 5\nmap = 3,2", 4, 5, "-1 3 2 3 2"},
    {"cpu-ranks = last:7,9\npolicy = block", 3, 5, "0 1 2 -1 -1"},
    {"method = select\nmap = 2,none", 3, 2, "2,0,1 -1"},
};

UNIT_EACH(policies, COUNT_OF(cases))
{
    const struct node *node = node_with(cases[_i].config, cases[_i].gpus, NULL);
    struct claim_store *store = memory_claim_store_new(arena);
    struct text visible = text_new(arena);
    for (int local = 0, size = cases[_i].ranks; local < size; local++) {
        const char *list =
            placement_of(node, RANK("t", local, size, size + local, 3 * size), store).visible;
        text_join(&visible, " ", list ? list : "kept");
    }
    ck_assert_str_eq(visible.data, cases[_i].expected);
}

UNIT(with_no_local_rank_a_map_becomes_first_free_among_its_entries)
{
    const struct node *node = node_with("map = none,3,1", 4, NULL);
    struct claim_store *store = memory_claim_store_new(arena);
    ck_assert_str_eq(placement_of(node, NO_RANK, store).visible, "3");
    ck_assert_str_eq(placement_of(node, NO_RANK, store).visible, "1");
}

static const char *random_sublist(int count, int *length, bool *chosen)
{
    struct text list = text_new(arena);
    int *order = unit_shuffled(count);
    *length = 1 + unit_random(count);
    for (int i = 0; i < *length; i++) {
        text_join(&list, ",", arena_printf(arena, "%d", order[i]));
        if (chosen)
            chosen[order[i]] = true;
    }
    return list.data;
}

/* The rank got one of the groups that its policy offered: the only one, unless it claims. */
static void assert_got_a_candidate(const struct node *node, const struct placement *placement)
{
    struct policy_choice choice = policy_apply(arena, &node->groups, &placement->rank, NULL);
    int matches = 0;
    for (int i = 0; i < choice.count; i++)
        matches += node->groups.items[choice.candidates[i].group].gpus == placement->group.gpus;
    ck_assert_int_eq(matches, !choice.is_cpu_only);
    ck_assert_int_eq(choice.count, choice.is_cpu_only                  ? 0
                                   : policy_needs_claim(choice.policy) ? node->groups.count
                                                                       : 1);
}

UNIT_EACH(ranks_stay_in_the_set_with_even_loads, 300)
{
    enum { MOST_GPUS = 16 };
    unit_seed(_i);
    bool inherited[MOST_GPUS] = {false};
    int loads[MOST_GPUS] = {0}, gpus = 1 + unit_random(MOST_GPUS), ranks = 1 + unit_random(70);
    int set_size = 0, pool_size = 0, cpu_rank_count = 0, left_out = 0;
    const char *list = random_sublist(gpus, &set_size, inherited);
    const char *devices = random_sublist(set_size, &pool_size, NULL);
    const char *cpu_ranks = unit_random(2) ? random_sublist(ranks, &cpu_rank_count, NULL) : "none";
    int per_rank = 1 + unit_random(pool_size < 3 ? pool_size : 3);
    const struct node *node =
        node_with(arena_printf(arena, "policy=%s\ndevices=%s\ncpu-ranks=%s\ngpus-per-rank=%d",
                               policy_name(_i % 4), devices, cpu_ranks, per_rank),
                  gpus, list);

    struct claim_store *store = memory_claim_store_new(arena);
    int *arrival = unit_shuffled(ranks);
    for (int i = 0; i < ranks; i++) {
        struct rank rank = RANK("t", arrival[i], ranks, arrival[i], ranks);
        struct placement placement = placement_of(node, rank, store);
        assert_got_a_candidate(node, &placement);
        left_out += !placement.group.count;
        ck_assert(!placement.group.count || placement.group.count == per_rank);
        for (int j = 0; j < placement.group.count; j++) {
            ck_assert(inherited[placement.group.gpus[j]->index]);
            loads[placement.group.gpus[j]->index]++;
        }
    }
    ck_assert_int_eq(left_out, cpu_rank_count);
    int groups = node->groups.count, least = (ranks - left_out) / groups;
    ck_assert_int_eq(groups, pool_size / per_rank);
    for (int i = 0; i < pool_size; i++) {
        int load = loads[node->groups.usable.gpus[i]->index];
        ck_assert(i < groups * per_rank ? load == least || load == least + 1 : load == 0);
    }
}
