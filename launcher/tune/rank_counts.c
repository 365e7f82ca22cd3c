#include "rank_counts.h"

#include "common/memory_claim_store.h"
#include "core/choice.h"
#include "core/survey.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>

enum { MOST_PER_GPU = 8, MOST_PLANNED = 1024 /* ranks or GPUs, past which nothing new shows */ };

/* What each of the job's nodes is taken to have. */
struct hardware {
    struct gpu_list gpus; /* empty if they are not known */
    const struct topology *topology;
    bool under_mps;
    int cores, nodes;
};

static struct gpu_list nameless_gpus(struct arena *arena, int count)
{
    struct gpu_list gpus = {0};
    while (gpus.count < count && gpus.count < MOST_PLANNED)
        ARENA_PUSH(arena, gpus.items, gpus.count, (struct gpu){.index = gpus.count});
    return gpus;
}

static int number_in(const char *variable, int otherwise)
{
    int number = 0;
    return getenv(variable) && text_to_number(getenv(variable), &number) && number ? number
                                                                                   : otherwise;
}

static int count_cores(const struct topology *topology)
{
    cpu_set_t cpus = {0};
    sched_getaffinity(0, sizeof cpus, &cpus);
    int cores = topology ? topology->core_count : CPU_COUNT(&cpus),
        granted = number_in("SLURM_CPUS_ON_NODE", INT_MAX);
    return cores < granted ? cores : granted;
}

/* srun's line may ask for other GPUs than this node has, as on a login node. */
static void heed_srun(struct arena *arena, const struct launcher_line *part,
                      struct hardware *hardware)
{
    int nodes = launcher_line_size(part).nodes,
        per_node = launcher_line_number(part, "--gres --gpus-per-node"),
        all = launcher_line_number(part, "-G --gpus"),
        per_task = launcher_line_number(part, "-c --cpus-per-task");
    hardware->nodes = nodes ? nodes : hardware->nodes;
    if (per_node || all)
        hardware->gpus =
            nameless_gpus(arena, per_node ? per_node : (all - 1) / hardware->nodes + 1);
    hardware->cores /= per_task ? per_task : 1;
}

static struct hardware find_hardware(const struct user_line *line)
{
    struct arena *arena = line->invocation->arena;
    const char *directory = line->invocation->sources.library_directory;
    struct diagnostics ignored = {0}; /* the trials give them */
    struct node node = {.names = line->names, .config = line->config};
    survey_node(arena, &node,
                &(struct survey){.visible = getenv(VISIBLE_VARIABLE),
                                 .rank = &NO_RANK,
                                 .library_directory = directory,
                                 .spares_driver = true,
                                 .only_lists = true},
                &ignored);
    const struct topology *topology = topology_load(arena, directory, NULL, false, &ignored);
    struct hardware hardware = {node.set.granted, topology, node.set.under_mps,
                                node.set.granted.count ? count_cores(topology) : INT_MAX,
                                number_in("SLURM_JOB_NUM_NODES", 1)};
    int count = 0;
    const struct launcher_line *parts = user_line_parts(line, 1, &count);
    if (count && text_same(text_file_name(parts->path), "srun"))
        heed_srun(arena, parts, &hardware);
    return hardware;
}

/* 0 if the line does not tell. A script is taken to start {ranks} ranks in all. */
static int ranks_on_node(const struct user_line *line, const struct hardware *hardware, int ranks)
{
    if (!line->has_launcher)
        return line->programs.count
                   ? 1
                   : launch_size_on_node((struct launch_size){ranks, 0, hardware->nodes});
    int count = 0, sum = 0;
    const struct launcher_line *parts = user_line_parts(line, ranks, &count);
    for (int i = 0; i < count; i++) {
        struct launch_size size = launcher_line_size(&parts[i]);
        size.nodes = hardware->nodes;
        int on_node = launch_size_on_node(size);
        if (!on_node)
            return 0;
        sum += on_node < MOST_PLANNED ? on_node : MOST_PLANNED;
    }
    return sum;
}

static void survey_for(struct arena *arena, const struct user_line *line,
                       const struct hardware *hardware, unsigned changes, int on_node,
                       struct node *node, struct diagnostics *diagnostics)
{
    struct flag_list flags = user_line_flags(line, (struct way){0, changes});
    struct sources sources = line->invocation->sources;
    sources.flags = flags.items;
    sources.flag_count = flags.count;
    *node = (struct node){.names = line->names};
    config_load(arena, &node->config, &sources, &node->names, diagnostics);
    survey_node(arena, node,
                &(struct survey){.rank = &RANK(NULL, 0, on_node, 0, on_node),
                                 .other_gpus = &hardware->gpus,
                                 .other_topology = hardware->topology},
                diagnostics);
    node->set.under_mps = hardware->under_mps;
}

/* A hash of what all ranks of a node would get. It is 0 if they would stop, or be left alone. */
static unsigned long long outcome_of(const struct user_line *line, const struct hardware *hardware,
                                     unsigned changes, int on_node)
{
    struct arena arena = {0};
    struct diagnostics diagnostics = {0};
    struct node node;
    survey_for(&arena, line, hardware, changes, on_node, &node, &diagnostics);
    struct choice_input input = {.node = &node,
                                 .store = memory_claim_store_new(&arena),
                                 .sharer_counts =
                                     arena_alloc(&arena, node.groups.count, sizeof(int))};
    struct text text = text_new(&arena);
    for (int i = 0; i < on_node && !diagnostics_failed(&diagnostics); i++) {
        struct rank rank = RANK(NULL, i, on_node, i, on_node);
        input.rank = &rank;
        struct placement got = choice_make(&arena, &input, &diagnostics);
        text_printf(&text, "%d %d %d %d %d\n", got.group.count ? got.claim.group : UNKNOWN, got.mps,
                    got.mps_share % 100 /* which is all */, got.binding.cpus.count,
                    got.binding.threads);
    }
    bool is_placed =
        !diagnostics_failed(&diagnostics) && node.config.settings.of[KEY_ENABLE].word == ENABLE_YES;
    unsigned long long hash = is_placed ? text_hash(text.data) : 0;
    diagnostics_free(&diagnostics);
    arena_free(&arena);
    return hash;
}

static void add_effective(const struct user_line *line, const struct hardware *hardware,
                          int on_node, struct rank_count *count)
{
    on_node = on_node ? on_node : MOST_PER_GPU / 2 * hardware->gpus.count; /* it may be crowded */
    for (unsigned base = 0; base <= CHANGE_MPS; base++) {
        unsigned long long before = outcome_of(line, hardware, base, on_node);
        for (enum change change = CHANGE_MPS; change <= CHANGE_LAST; change <<= 1) {
            unsigned long long after = outcome_of(line, hardware, base | change, on_node);
            count->effective[base] |= after && after != before ? change : 0;
        }
    }
}

static struct rank_count rank_count_of(const struct user_line *line, struct hardware hardware,
                                       int ranks)
{
    struct rank_count count = {.ranks = ranks};
    int on_node = ranks_on_node(line, &hardware, ranks);
    if (hardware.gpus.count) {
        add_effective(line, &hardware, on_node, &count);
        return count;
    }
    for (int gpus = 1; gpus <= 2; gpus++) { /* what does something on any node, does on these */
        hardware.gpus = nameless_gpus(line->invocation->arena, gpus);
        add_effective(line, &hardware, on_node, &count);
    }
    return count;
}

/* {ranks} may count the ranks of all nodes, or of each. */
static struct number_set default_ranks(const struct user_line *line,
                                       const struct hardware *hardware)
{
    struct arena *arena = line->invocation->arena;
    if (!hardware->gpus.count)
        command_fail(line->invocation, STATUS_MISTAKE,
                     "no GPU is in sight here, so the numbers for " RANKS_PLACEHOLDER
                     " are not known",
                     "give them as in --ranks 4,8,16, or start 'tune' inside a job that has GPUs");
    struct node node;
    struct diagnostics diagnostics = {0};
    survey_for(arena, line, hardware, 0, hardware->gpus.count, &node, &diagnostics);
    if (diagnostics_failed(&diagnostics))
        command_deliver(line->invocation, &diagnostics, NULL);
    struct number_set ranks = {0};
    for (int each = 1, on_node = node.groups.count;
         each <= MOST_PER_GPU && (each == 1 || on_node <= hardware->cores);
         each *= 2, on_node *= 2) {
        int all = on_node * hardware->nodes, got = ranks_on_node(line, hardware, all);
        number_set_add(arena, &ranks, got >= on_node && got < all ? all : on_node);
    }
    return ranks;
}

struct search rank_counts_search(const struct user_line *line, struct number_set ranks)
{
    struct hardware hardware = find_hardware(line);
    if (!line->has_placeholder)
        number_set_add(line->invocation->arena, &ranks, 0);
    if (!ranks.count)
        ranks = default_ranks(line, &hardware);
    struct rank_count *counts = arena_alloc(line->invocation->arena, ranks.count, sizeof *counts);
    for (int i = 0; i < ranks.count; i++)
        counts[i] = rank_count_of(line, hardware, ranks.items[i]);
    return (struct search){counts, .count = ranks.count};
}

int rank_counts_shown(const struct user_line *line, struct way way)
{
    int count = 0;
    const struct launcher_line *parts = user_line_parts(line, way.ranks, &count);
    return way.ranks || count != 1 ? way.ranks : launcher_line_size(parts).ranks;
}
