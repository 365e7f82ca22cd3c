#include "admission.h"

#include "placement/idle_pool.h"
#include "rank/pool.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/signals.h"

#include <limits.h>
#include <unistd.h>

enum {
    LOOK_MS = 20,     /* the first in the queue looks for a free slot this often */
    RECOUNT_MS = 100, /* and measures all GPUs no more often than this, once that was in vain */
    SUCCESSOR_MS =
        250, /* a pool's workers look at their parent's place from anywhere in the queue */
    LONG_WAIT_MS = 5000,
};

struct wait {
    struct decision *decision;
    struct search search;
    struct claim claim;
    struct idle_watch idle;
    long long start_ms;
    bool is_successor, has_spoken, is_stuck;
};

static bool inherits_place(struct wait *wait)
{
    const struct decision *decision = wait->decision;
    struct arena arena = {0};
    bool is_free =
        decision->role.joins_pool &&
        claim_store_hold(pool_successor_name(&arena, &decision->inherited)) != SLOT_IN_USE;
    arena_free(&arena);
    if (is_free) {
        struct search search = wait->search;
        search.request.ancestor = decision->inherited.writer;
        search.request.ancestor_gpu = decision->inherited.claimed;
        search.request.ancestor_slot = decision->inherited.slot;
        wait->is_successor = search_look(&search, &wait->claim) == SLOT_TAKEN_NOW;
    }
    return wait->is_successor;
}

/* Into a full pipe it says nothing, since it would miss its turn. */
static void say(const struct wait *wait, const char *text)
{
    struct decision *decision = wait->decision;
    struct arena *arena = &decision->arena;
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) > 0)
        file_write(STDERR_FILENO, arena_printf(arena, "%s: %s\n",
                                               report_speaker(arena, decision->node.names.host,
                                                              &decision->placement.rank),
                                               text));
}

static void speak_once(struct wait *wait)
{
    const struct settings *settings = &wait->decision->node.config.settings;
    if (wait->has_spoken || clock_ms() - wait->start_ms < LONG_WAIT_MS)
        return;
    wait->has_spoken = true;
    struct arena *arena = &wait->decision->arena;
    if (settings->of[KEY_REPORT].word != REPORT_OFF || isatty(STDERR_FILENO))
        say(wait,
            arena_printf(arena, "waiting for a GPU with %s", admission_need(arena, settings)));
}

const char *admission_need(struct arena *arena, const struct settings *settings)
{
    struct text need = text_new(arena);
    int cap = settings_cap(settings);
    if (cap)
        text_printf(&need, "fewer than %d process%s (%s)", cap, cap == 1 ? "" : "es",
                    settings_where(arena, settings->of[KEY_MAX_PER_GPU].origin));
    if (settings_gpu_mib(settings))
        text_printf(&need, "%s%s of memory to spare (%s)", cap ? " and " : "",
                    settings->of[KEY_GPU_MEMORY].text,
                    settings_where(arena, settings->of[KEY_GPU_MEMORY].origin));
    return need.data;
}

static bool passes_idle_pool(struct wait *wait)
{
    const struct decision *decision = wait->decision;
    int parent =
        decision->role.joins_pool ? procfs_local_pid(decision->inherited.writer) : getppid();
    if (decision->trigger == TRIGGER_RUN || !idle_pool_blocks(&wait->idle, &wait->search, parent))
        return false;
    struct search search = wait->search;
    search.request.passes_cap = true;
    search.choice.candidates += wait->idle.gpu;
    search.choice.count = 1;
    if (search_look(&search, &wait->claim) == SLOT_TAKEN_NOW) {
        diagnostics_advise(
            &wait->decision->diagnostics, SCOPE_RANK, "pool-too-large",
            "this worker goes past max-per-gpu, because idle workers of its pool hold the places",
            (struct cure){.settings = "max-per-gpu = none",
                          .advice = "give the pool no more workers than there are places"});
        return true;
    }
    if (!wait->is_stuck)
        say(wait, "warning: this worker waits for gpu-memory that idle workers of its pool hold; "
                  "give the pool no more workers than fit");
    wait->is_stuck = true;
    wait->search.reserves = false;
    queue_reserve(wait->search.ticket, 0);
    return false;
}

/* The first in the queue only polls: nothing tells a stranger that a claim has ended. */
static enum slot_result wait_for_place(struct wait *wait)
{
    struct search *search = &wait->search;
    struct queue_ticket ticket = queue_join(&wait->decision->arena, &search->request.node->set.node,
                                            search_queue_request(search));
    struct ending_signals signals = {0};
    enum slot_result result = SLOT_IN_USE;
    bool was_full = false;
    search->ticket = &ticket;
    for (bool is_first = queue_is_first(&ticket, 0);; speak_once(wait)) {
        bool is_worth_a_look = is_first && (search->reserves || search_may_succeed(search));
        result = !is_worth_a_look ? SLOT_IN_USE
                 : was_full       ? search_take_freed_slot(search, &wait->claim)
                                  : search_look(search, &wait->claim);
        was_full = is_first && !is_worth_a_look;
        if (result != SLOT_IN_USE || (is_first && passes_idle_pool(wait)))
            break;
        signals_end_process(&signals);
        if (is_first) {
            poll(NULL, 0, is_worth_a_look ? RECOUNT_MS : LOOK_MS);
            queue_stay_awake(&ticket);
        } else {
            is_first = queue_is_first(&ticket, wait->decision->role.joins_pool ? SUCCESSOR_MS
                                               : wait->has_spoken              ? INT_MAX
                                                                               : LONG_WAIT_MS);
        }
        if (inherits_place(wait))
            break;
    }
    queue_leave(&ticket);
    search->ticket = NULL;
    signals_restore(&signals);
    return result == SLOT_FAILED ? result : SLOT_TAKEN_NOW;
}

/* With no `run` above them, workers are known by their parent. */
static unsigned family_of(struct decision *decision)
{
    if (!decision->role.joins_pool && decision->trigger == TRIGGER_RUN)
        return 0;
    struct process_id parent =
        decision->role.joins_pool ? decision->inherited.writer : procfs_identify(getppid());
    return (unsigned)text_hash(procfs_name(&decision->arena, parent)) | 1U;
}

static struct held_claim find_place(struct decision *decision, bool may_wait)
{
    const struct node *node = &decision->node;
    struct policy_choice choice =
        placement_candidates(&decision->arena, node, &decision->placement.rank, &decision->cpus);
    if (!node->set.granted.count || !choice.count || !policy_needs_claim(choice.policy))
        return (struct held_claim){0};
    struct wait wait = {decision, search_begin(node, choice), .start_ms = clock_ms()};
    wait.search.request.family = family_of(decision);
    enum slot_result result = inherits_place(&wait) ? SLOT_TAKEN_NOW
                              : may_wait            ? wait_for_place(&wait)
                                                    : search_look(&wait.search, &wait.claim);
    long long waited_ms = clock_ms() - wait.start_ms;
    if (may_wait) {
        decision->start_ms += waited_ms;
        waited_ms += wait.is_successor && decision->inherited.waited_ms > 0
                         ? decision->inherited.waited_ms
                         : 0;
        decision->waited_ms = waited_ms < INT_MAX ? (int)waited_ms : INT_MAX;
    }
    return (struct held_claim){result == SLOT_TAKEN_NOW
                                   ? gpu_identity(node->groups.items[wait.claim.group].gpus[0])
                                   : NULL,
                               wait.claim.slot};
}

struct held_claim admission_get_claim(struct decision *decision)
{
    const struct inherited_state *inherited = &decision->inherited;
    const struct role *role = &decision->role;
    if (inherited->claimed && role->follows_run && !role->joins_pool) {
        decision->waited_ms = inherited->waited_ms;
        return (struct held_claim){inherited->claimed, inherited->slot};
    }
    if (!rank_is_alone(&decision->placement.rank) ||
        !policy_needs_claim(decision->node.groups.policy))
        return (struct held_claim){0};
    claim_store_await_the_ended();
    /* An ancestor that holds a place may be waiting for this very process. */
    bool is_below_holder = inherited->claimed && !role->joins_pool && role->is_descendant &&
                           procfs_is_running(inherited->writer);
    return find_place(decision,
                      settings_limit(&decision->node.config.settings) && !is_below_holder);
}
