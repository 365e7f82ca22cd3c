#include "admission.h"

#include "placement/claim_store.h"
#include "placement/queue.h"
#include "rank/pool.h"
#include "util/clock.h"
#include "util/file.h"

#include <limits.h>
#include <signal.h>
#include <unistd.h>

enum {
    LOOK_MS = 20,     /* the first in the queue looks for a free slot this often */
    RECOUNT_MS = 100, /* and counts all claims no more often than this, once that was in vain */
    HEIR_MS = 250,    /* a pool's workers look at their parent's place from anywhere in the queue */
    LONG_WAIT_MS = 5000,
    SLEEP_MS = 15000, /* the rest wake only to see whether the one ahead was stopped */
    IDLE_TICKS = 25,  /* the CPU time that idle workers may use in that long */
};

struct wait {
    struct decision *decision;
    struct policy_choice choice;
    int cap;
    long long start_ms, check_ms;
    long long worker_ticks;
    const char *heir_name; /* or NULL outside a pool */
    bool is_pool_worker, has_spoken, is_heir;
};

/* An exclusive GPU that a process without a claim holds would refuse every run that we sent. */
static void leave_out_taken_gpus(const struct node *node, struct policy_choice *choice)
{
    struct claim_store *store = claim_store_of_node();
    int kept = 0;
    for (int i = 0; !placement_has_mps(node) && i < choice->count; i++) {
        struct gpu_group group = node->groups.items[choice->candidates[i].group];
        bool is_taken = false;
        for (int j = 0; j < group.count; j++)
            is_taken |= group.gpus[j]->compute_mode == COMPUTE_EXCLUSIVE && group.gpus[j]->busy &&
                        !store->count(store, gpu_identity(group.gpus[j]), &(int){0});
        if (!is_taken)
            choice->candidates[kept++] = choice->candidates[i];
    }
    choice->count = kept ? kept : choice->count;
}

static bool becomes_heir(const char *name)
{
    struct claim_store *store = claim_store_of_node();
    return store->take(store, name, 0) != SLOT_IN_USE;
}

static bool may_have_room(const struct wait *wait)
{
    const struct node *node = &wait->decision->node;
    for (int i = 0; i < wait->choice.count; i++) {
        struct gpu_group group = node->groups.items[wait->choice.candidates[i].group];
        bool has_room = true;
        for (int j = 0; has_room && j < group.count; j++) {
            bool takes_one =
                group.gpus[j]->compute_mode == COMPUTE_EXCLUSIVE && !placement_has_mps(node);
            has_room =
                claim_store_has_low_slot(gpu_identity(group.gpus[j]), takes_one ? 1 : wait->cap);
        }
        if (has_room)
            return true;
    }
    return false;
}

static enum slot_result try_to_claim(const struct wait *wait, struct claim *claim)
{
    const struct node *node = &wait->decision->node;
    struct arena arena = {0};
    enum slot_result result =
        claim_below_cap(&arena, claim_store_of_node(), &node->groups, &wait->choice,
                        placement_has_mps(node), wait->cap, claim);
    if (result != SLOT_TAKEN_NOW)
        claim_store_give_back();
    arena_free(&arena);
    return result;
}

static void speak_once(struct wait *wait)
{
    struct decision *decision = wait->decision;
    const struct settings *settings = &decision->node.config.settings;
    struct arena *arena = &decision->arena;
    if (wait->has_spoken || clock_ms() - wait->start_ms < LONG_WAIT_MS)
        return;
    wait->has_spoken = true;
    if (settings->of[KEY_REPORT].word != REPORT_OFF || isatty(STDERR_FILENO))
        file_write(STDERR_FILENO,
                   arena_printf(
                       arena, "%s: waiting for a GPU with fewer than %d process%s (%s)\n",
                       report_speaker(arena, decision->node.names.host, &decision->placement.rank),
                       wait->cap, wait->cap == 1 ? "" : "es",
                       settings_where(arena, settings->of[KEY_MAX_PER_GPU].origin)));
}

/* A pool's workers keep their places until the pool ends, which it cannot while this one waits. */
static bool pool_waits_for_us(struct wait *wait)
{
    if (!wait->is_pool_worker || clock_ms() < wait->check_ms)
        return false;
    long long before = wait->worker_ticks, now = pool_ticks_of_placed_workers();
    wait->worker_ticks = now;
    wait->check_ms = clock_ms() + LONG_WAIT_MS;
    if (before == UNKNOWN || now < before || now - before > IDLE_TICKS)
        return false;
    diagnostics_advise(
        &wait->decision->diagnostics, SCOPE_RANK, "pool-too-large",
        "this worker goes past max-per-gpu, because idle workers of its pool hold the places",
        (struct cure){.settings = "max-per-gpu = none",
                      .advice = "give the pool no more workers than there are places"});
    return true;
}

/* The first in the queue only polls: nothing tells a stranger that a claim has ended. */
static enum slot_result wait_for_place(struct wait *wait, struct claim *claim)
{
    const struct node *node = &wait->decision->node;
    struct queue_ticket ticket =
        queue_join(&wait->decision->arena, &node->set.node, node->groups.pool);
    enum slot_result result = SLOT_IN_USE;
    for (bool is_first = false; result == SLOT_IN_USE; speak_once(wait)) {
        wait->is_heir = wait->heir_name && becomes_heir(wait->heir_name) &&
                        procfs_is_running(wait->decision->inherited.writer);
        if (wait->is_heir)
            break;
        is_first = is_first || queue_is_first(&ticket, wait->heir_name    ? HEIR_MS
                                                       : wait->has_spoken ? SLEEP_MS
                                                                          : LONG_WAIT_MS);
        if (!is_first)
            continue;
        bool is_worth_counting = may_have_room(wait);
        result = is_worth_counting ? try_to_claim(wait, claim) : SLOT_IN_USE;
        if (result != SLOT_IN_USE || pool_waits_for_us(wait))
            break;
        poll(NULL, 0, is_worth_counting ? RECOUNT_MS : LOOK_MS);
        is_first = !is_worth_counting; /* we may have raced with one that came earlier */
    }
    queue_leave(&ticket);
    return result;
}

/* A program's handler may only set a flag, as Python's does, which nobody reads while we wait. */
static enum slot_result wait_with_default_signals(struct wait *wait, struct claim *claim)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction saved[COUNT_OF(signals)];
    for (int i = 0; i < COUNT_OF(signals); i++)
        if (sigaction(signals[i], NULL, &saved[i]) == 0 && saved[i].sa_handler != SIG_IGN)
            signal(signals[i], SIG_DFL);
    enum slot_result result = wait_for_place(wait, claim);
    for (int i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &saved[i], NULL);
    return result;
}

static struct held_claim claim_under_cap(struct decision *decision, int cap)
{
    const struct node *node = &decision->node;
    struct wait wait = {.decision = decision,
                        .choice = placement_candidates(&decision->arena, node,
                                                       &decision->placement.rank, &decision->cpus),
                        .cap = cap,
                        .start_ms = clock_ms(),
                        .worker_ticks = UNKNOWN,
                        .heir_name = decision->role.joins_pool
                                         ? pool_heir_name(&decision->arena, &decision->inherited)
                                         : NULL,
                        .is_pool_worker = pool_has_this_worker(&node->names)};
    if (!node->set.usable.count || !wait.choice.count || !policy_needs_claim(wait.choice.policy))
        return (struct held_claim){0};
    leave_out_taken_gpus(node, &wait.choice);
    struct claim claim = {0};
    enum slot_result result = wait_with_default_signals(&wait, &claim);
    long long waited_ms = clock_ms() - wait.start_ms;
    decision->waited_ms = waited_ms < INT_MAX ? (int)waited_ms : INT_MAX;
    decision->start_ms += waited_ms;
    if (wait.is_heir)
        return (struct held_claim){decision->inherited.claimed, decision->inherited.slot};
    return (struct held_claim){
        result == SLOT_TAKEN_NOW ? gpu_identity(node->groups.items[claim.group].gpus[0]) : NULL,
        claim.slot};
}

static bool takes_over_claim(struct decision *decision)
{
    return decision->role.joins_pool
               ? becomes_heir(pool_heir_name(&decision->arena, &decision->inherited))
               : decision->role.follows_run;
}

struct held_claim admission_get_claim(struct decision *decision)
{
    const struct inherited_state *inherited = &decision->inherited;
    const struct node *node = &decision->node;
    if (inherited->claimed && takes_over_claim(decision)) {
        decision->waited_ms = inherited->waited_ms;
        return (struct held_claim){inherited->claimed, inherited->slot};
    }
    if (!rank_is_alone(&decision->placement.rank) || !policy_needs_claim(node->groups.policy))
        return (struct held_claim){0};
    claim_store_await_the_ended();
    /* An ancestor that holds a place may be waiting for this very process. */
    bool is_below_holder = inherited->claimed && !decision->role.joins_pool &&
                           decision->role.is_descendant && procfs_is_running(inherited->writer);
    int cap = settings_cap(&node->config.settings);
    return cap && !is_below_holder ? claim_under_cap(decision, cap) : (struct held_claim){0};
}
