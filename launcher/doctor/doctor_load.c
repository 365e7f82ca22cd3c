#include "doctor_load.h"

#include "common/memory_claim_store.h"
#include "core/affinity.h"
#include "core/choice.h"
#include "findings/findings_show.h"
#include "findings/record_of.h"
#include "findings/rules.h"
#include "mps/daemon.h"

#include <stdlib.h>

static void check_mps(struct doctor *doctor)
{
    struct diagnostics missing = {0};
    const char *control = mps_find_control(doctor->arena, &missing);
    bool is_asked_for = doctor->node.config.settings.of[KEY_MPS].word != MPS_KEEP;
    if (doctor->node.set.under_mps)
        doctor_say(doctor, FINE, "MPS", NULL, "a daemon answers in %s", mps_directory());
    if (control)
        doctor_say(doctor, FINE, "MPS", NULL, "its control program is %s", control);
    else if (is_asked_for && !doctor->node.set.under_mps)
        doctor_relay(doctor, BROKEN, "MPS", &missing);
    else
        doctor_say(doctor, FINE, "MPS", NULL, "%s, which only mps = auto needs",
                   missing.error.cause);
    diagnostics_free(&missing);
}

/* On an empty node, after the ranks before it have made their claims. */
static struct placement choose_for(const struct doctor *doctor, struct rank rank,
                                   struct diagnostics *diagnostics)
{
    struct arena *arena = doctor->arena;
    const struct node *node = &doctor->node;
    const struct settings *settings = &node->config.settings;
    if (!node->groups.visible_list || settings->of[KEY_ENABLE].word != ENABLE_YES)
        return (struct placement){.rank = rank, .mps = node->set.under_mps ? MPS_FOUND : MPS_OFF};
    struct choice_input input = {.node = node,
                                 .cpus = affinity_get(arena),
                                 .list = getenv(VISIBLE_VARIABLE),
                                 .store = memory_claim_store_new(arena),
                                 .sharer_counts =
                                     arena_alloc(arena, node->groups.count, sizeof(int))};
    for (int local = 0; local < rank.local; local++) {
        struct rank peer = rank_peer(&rank, local);
        struct diagnostics theirs = {0};
        input.rank = &peer;
        choice_make(arena, &input, &theirs);
        diagnostics_free(&theirs);
    }
    input.rank = &rank;
    return choice_make(arena, &input, diagnostics);
}

/* Outside a launcher, it answers for a job with one rank on each GPU. */
static bool is_masked(const struct doctor *doctor, struct placement own)
{
    const struct node *node = &doctor->node;
    struct diagnostics repeated = {0};
    int count = node->groups.count;
    if (!node->set.granted.count) /* as on a login node */
        return node->config.settings.of[KEY_METHOD].word == METHOD_MASK;
    if (!doctor->rank.launcher)
        own = choose_for(doctor, RANK(NULL, 0, count, 0, count), &repeated);
    diagnostics_free(&repeated);
    return own.method == METHOD_MASK && own.shown.count &&
           own.shown.count < node->set.granted.count;
}

struct record doctor_choose_for_rank(struct doctor *doctor)
{
    struct arena *arena = doctor->arena;
    const struct node *node = &doctor->node;
    struct diagnostics diagnostics = {0}, others = {0};
    struct placement placement = choose_for(doctor, doctor->rank, &diagnostics);
    struct report report = report_of_choice(node, &placement, getenv(VISIBLE_VARIABLE),
                                            affinity_get(arena), &diagnostics);
    struct record record = record_of_report(arena, &report, affinity_count_on_node(arena));
    doctor->is_masked = is_masked(doctor, placement);
    for (int i = 0; i < diagnostics.count; i++)
        if (!text_same(diagnostics.items[i].code, finding_table[FOUND_FAR].code))
            diagnostics_add(&others, diagnostics.items[i]);
    others.error = diagnostics.error;
    doctor_relay(doctor, RISKY, "placement", &others);
    if (node->set.granted.count)
        check_mps(doctor);
    return record;
}

/* Only the live node shows GPUs outside the job's list, and other people's processes. */
static void judge_gpus(struct doctor *doctor, struct records ranks, struct node_findings *judged)
{
    const struct gpu_set *set = &doctor->node.set;
    bool has_hidden = false, has_busy = false;
    int free_gpus = 0;
    for (const struct gpu *gpu = set->node.items; gpu < set->node.items + set->node.count; gpu++) {
        bool is_used = rules_tally(judged, record_identity(gpu->uuid, gpu->index));
        bool is_in_set =
            !gpu->uuid || gpu_list_find_uuid(&set->granted, gpu->uuid, &(const struct gpu *){NULL});
        bool is_free = !gpu->busy && !gpu->in_mig_mode && !gpu->is_lost &&
                       gpu->compute_mode != COMPUTE_PROHIBITED;
        has_hidden |= is_free && !is_used && !is_in_set;
        has_busy |= gpu->busy && (doctor->rank.launcher ? is_used : is_in_set) && !set->under_mps;
        free_gpus += is_free && is_in_set;
    }
    bool is_scheduled = job_of_scheduler(doctor->arena).id;
    bool can_avoid = free_gpus >= judged->used_count;
    if (has_hidden && judged->is_shared)
        findings_add(doctor->arena, &judged->findings,
                     (struct found){FOUND_HIDDEN_GPUS,
                                    {.advice = is_scheduled ? "ask the scheduler for more GPUs"
                                                            : "unset " VISIBLE_VARIABLE},
                                    ranks.items});
    if (has_busy && !(can_avoid && judged->facts & FACT_CLAIMS))
        findings_add(
            doctor->arena, &judged->findings,
            (struct found){FOUND_BUSY_GPU,
                           {.settings = can_avoid ? "policy = first-free" : NULL,
                            .advice = is_scheduled ? "ask the scheduler for GPUs of your own"
                                                   : "see whose process that is with 'gpuaffinity "
                                                     "status', and wait for it to end"},
                           ranks.items});
}

static void judge_threads(struct doctor *doctor, struct records ranks, struct node_findings *judged)
{
    const char *variable = environment_get("OMP_NUM_THREADS");
    long threads = variable ? strtol(variable, NULL, 10) : 1, fitting = threads;
    for (const struct record *rank = ranks.items; rank < ranks.items + ranks.count; rank++) {
        struct list cpus = {0};
        int sharers = 0;
        for (const struct record *peer = ranks.items; peer < ranks.items + ranks.count; peer++)
            sharers += text_same(peer->affinity, rank->affinity);
        if (sharers && rank->affinity &&
            !list_parse(NULL, LIST_NUMBERS_PER_RANK, rank->affinity, &cpus) &&
            cpus.item_count / sharers < fitting)
            fitting = cpus.item_count > sharers ? cpus.item_count / sharers : 1;
    }
    if (fitting < threads)
        findings_add(
            doctor->arena, &judged->findings,
            (struct found){FOUND_CROWDED_THREADS,
                           {.advice = arena_printf(
                                doctor->arena,
                                "give each rank more cores, or set OMP_NUM_THREADS=%ld", fitting)},
                           ranks.items});
}

void doctor_judge_load(struct doctor *doctor, struct records ranks)
{
    struct node_findings judged = rules_judge(doctor->arena, ranks);
    judge_gpus(doctor, ranks, &judged);
    judge_threads(doctor, ranks, &judged);
    if (ranks.count > 1 && !judged.findings.count)
        doctor_say(doctor, FINE, "load", NULL, "nothing is wrong with how %zu ranks load the node",
                   ranks.count);
    findings_show(&doctor->text, &judged.findings);
}
