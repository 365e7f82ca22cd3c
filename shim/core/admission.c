#include "admission.h"

#include "placement/claim_store.h"
#include "placement/sharing.h"
#include "rank/pool.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/node_socket.h"
#include "util/signals.h"

#include <limits.h>
#include <unistd.h>

enum { WATCHED_WAIT_MS = 5000, LONG_WAIT_MS = 60000 };

/* Into a full pipe it says nothing, since it would miss its turn. */
static void say(const struct decision *decision, const char *lead, const char *text)
{
    struct arena arena = {0};
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) > 0)
        file_write(STDERR_FILENO, arena_printf(&arena, "%s: %s %s\n",
                                               report_speaker(&arena, decision->node.names.host,
                                                              &decision->placement.rank),
                                               lead, text));
    arena_free(&arena);
}

/* For a task, waiting is the usual thing. */
static int silent_ms(const struct decision *decision)
{
    const struct settings *settings = &decision->node.config.settings;
    bool has_report = settings->of[KEY_REPORT].word != REPORT_OFF;
    bool is_watched = decision->task_runner ? has_report && !settings->reports_only_end &&
                                                  settings->of[KEY_REPORT_FILE].word != WORD_OTHER
                                            : has_report || isatty(STDERR_FILENO);
    return is_watched ? WATCHED_WAIT_MS : LONG_WAIT_MS;
}

/* After a first answer. It gives up if the process whose task it is closes its pool meanwhile. */
static bool await_grant(struct arena *arena, const struct decision *decision,
                        struct queue_call *call, const struct inherited_state *runner,
                        struct diagnostics *diagnostics)
{
    struct ending_signals signals = {0};
    long long speak_ms = clock_ms() + silent_ms(decision);
    bool has_warned = false;
    while (!call->answer.is_granted) {
        if (call->answer.is_hopeless && !has_warned)
            say(decision,
                "warning: this worker waits for gpu-memory that idle workers of its pool hold;",
                "give the pool no more workers than fit");
        has_warned |= call->answer.is_hopeless;
        if (speak_ms && clock_ms() >= speak_ms) {
            say(decision, "waiting for",
                queue_call_reason(arena, call, &decision->node.config.settings));
            speak_ms = 0;
        }
        if (runner && !pool_is_open(runner))
            break;
        signals_end_process(&signals);
        queue_call_sleep(call, speak_ms);
        if (!queue_call_ask(call, diagnostics))
            break;
    }
    signals_restore(&signals);
    return call->answer.is_granted;
}

static unsigned long long hash_of(struct arena *arena, struct process_id process)
{
    return text_hash(procfs_name(arena, process));
}

/* The runs of a loop are one ensemble, even where each is a script with one task. So the successor
 * of the outermost `run` takes its turn with them. */
static struct queue_call call_for(struct arena *arena, const struct decision *decision,
                                  struct policy_choice choice, bool is_successor)
{
    const char *runner = decision->task_runner,
               *loop = job_ensemble_name(arena, &decision->placement.rank);
    bool stands_for_runner =
        is_successor && text_same(runner, procfs_name(arena, decision->inherited.writer));
    struct queue_call call = queue_call_new(arena, &decision->node, choice, decision->command,
                                            decision->helper_namespace);
    call.request->self = hash_of(arena, procfs_identify(decision->pid));
    call.request->runner =
        decision->role.joins_pool ? hash_of(arena, decision->inherited.writer) : 0;
    call.request->ensemble = text_hash(runner ? runner : loop);
    call.request->turn_ensemble = stands_for_runner ? text_hash(loop) : call.request->ensemble;
    call.request->is_forked = decision->is_forked;
    return call;
}

static int group_with(const struct node *node, struct policy_choice choice, const char *identity)
{
    for (int i = 0; i < choice.count; i++)
        if (text_same(gpu_identity(node->groups.items[choice.candidates[i].group].gpus[0]),
                      identity))
            return choice.candidates[i].group;
    return UNKNOWN;
}

static void close_all(struct number_set descriptors)
{
    for (int i = 0; i < descriptors.count; i++)
        close(descriptors.items[i]);
}

static struct held_claim inherited_claim(struct decision *decision)
{
    decision->waited_ms = decision->inherited.waited_ms;
    return (struct held_claim){decision->inherited.claimed, decision->inherited.slot,
                               .runs = decision->inherited.slot + 1};
}

/* `taken` is what it has taken over from its task runner, if anything. */
static struct held_claim wait_for_place(struct decision *decision, struct policy_choice choice,
                                        struct number_set taken)
{
    const struct inherited_state *runner = decision->role.joins_pool ? &decision->inherited : NULL;
    struct queue_call *call = &decision->queue;
    *call = call_for(&decision->arena, decision, choice, taken.count);
    long long start_ms = call->request->asked_ms;
    call->request->limits.is_booking = decision->only_books;
    if (taken.count) {
        call->request->preferred_group =
            group_with(&decision->node, choice, decision->inherited.claimed);
        call->request->asked_ms -=
            decision->inherited.waited_ms > 0 ? decision->inherited.waited_ms : 0;
    }
    /* The claims would be in its own way. The lifeline keeps later bookings off until it has asked.
     */
    struct number_set lifeline = {0};
    for (int i = 0; i < taken.count; i++) {
        if (node_socket_is_ours(taken.items[i]))
            close(taken.items[i]);
        else
            lifeline = (struct number_set){&taken.items[i], 1};
    }
    bool has_asked = queue_call_ask(call, &decision->diagnostics);
    close_all(lifeline);
    if (!has_asked ||
        !await_grant(&decision->arena, decision, call, runner, &decision->diagnostics)) {
        close(call->lifeline);
        call->lifeline = -1;
        return inherited_claim(decision);
    }
    long long waited_ms = clock_ms() - call->request->asked_ms;
    decision->waited_ms = waited_ms < INT_MAX ? (int)waited_ms : INT_MAX;
    decision->start_ms += clock_ms() - start_ms;
    decision->node.config.settings.auto_cap = call->answer.auto_cap;
    if (call->answer.passes_cap)
        diagnostics_advise(
            &decision->diagnostics, SCOPE_RANK, "pool-too-large",
            "this worker goes past max-per-gpu, because idle workers of its pool hold the places",
            (struct cure){.settings = "max-per-gpu = none",
                          .advice = "give the pool no more workers than there are places"});
    return (struct held_claim){
        gpu_identity(decision->node.groups.items[call->answer.group].gpus[0]), call->answer.slot,
        call->answer.runs};
}

static bool has_queue(struct decision *decision)
{
    const struct settings *settings = &decision->node.config.settings;
    const struct value *limit = settings_limit(settings);
    if (limit && !decision->command)
        settings_skip_or_fail(&decision->arena, settings, (enum key)(limit - settings->of),
                              "a limit needs the gpuaffinity command beside the library",
                              "install both with 'make install'", &decision->diagnostics);
    return limit && decision->command;
}

/* An ancestor that keeps its place may be waiting for this very process. */
static bool stays_in_ancestors_place(const struct decision *decision)
{
    const struct role *role = &decision->role;
    return decision->inherited.claimed && !role->joins_pool &&
           (role->follows_run || (role->is_descendant && rank_is_alone(&decision->placement.rank) &&
                                  procfs_is_running(decision->inherited.writer)));
}

static void warn_if_place_is_crowded(struct decision *decision)
{
    const struct inherited_state *holder = &decision->inherited;
    if (holder->by_run && !holder->opens_pool && holder->waited_ms != UNKNOWN &&
        decision->trigger != TRIGGER_RUN && pool_is_first_to_crowd(holder, decision->command))
        diagnostics_advise(&decision->diagnostics, SCOPE_RANK, "one-place",
                           "several programs work at once in one place, because under a mask the "
                           "limit counts all that 'run' starts as one run",
                           (struct cure){.settings = "method = auto"});
}

struct held_claim admission_get_claim(struct decision *decision)
{
    const struct node *node = &decision->node;
    const struct inherited_state *inherited = &decision->inherited;
    if (stays_in_ancestors_place(decision)) {
        warn_if_place_is_crowded(decision);
        return inherited_claim(decision);
    }
    if (!rank_is_alone(&decision->placement.rank) || !policy_needs_claim(node->groups.policy))
        return (struct held_claim){0};
    struct policy_choice choice =
        placement_candidates(&decision->arena, node, &decision->placement.rank, &decision->cpus);
    if (!node->set.granted.count || !choice.count)
        return (struct held_claim){0};
    struct number_set taken = decision->role.joins_pool
                                  ? pool_take_over(&decision->arena, inherited)
                                  : (struct number_set){0};
    if (has_queue(decision))
        return wait_for_place(decision, choice, taken);
    if (taken.count && inherited->waited_ms == UNKNOWN &&
        group_with(node, choice, inherited->claimed) != UNKNOWN) {
        for (int i = 0; i < taken.count; i++)
            claim_store_adopt(taken.items[i]);
        return inherited_claim(decision);
    }
    close_all(taken);
    claim_store_heed_limits(&decision->arena);
    return (struct held_claim){0};
}

static bool hand_over(struct decision *decision, int offer)
{
    bool is_held =
        claim_store_hand_over(&decision->arena, decision->command, decision->queue.lifeline, offer,
                              decision->trigger == TRIGGER_RUN);
    decision->queue.lifeline = -1;
    return is_held;
}

void admission_hand_over(struct decision *decision)
{
    int offer = decision->state.opens_pool ? pool_offer_place(&decision->state) : -1;
    decision->has_offered_place = hand_over(decision, offer) && offer >= 0;
    close(offer);
}

static struct policy_choice own_group(struct arena *arena, const struct decision *decision)
{
    struct policy_choice own = {.policy = POLICY_FIRST_FREE};
    ARENA_PUSH(arena, own.candidates, own.count,
               (struct candidate){decision->placement.claim.group, 0});
    return own;
}

void admission_close_pool(struct decision *decision)
{
    int marker = pool_close(&decision->state);
    if (!decision->has_offered_place || pool_keep_place(&decision->state, marker))
        return;
    struct policy_choice own = own_group(&decision->arena, decision);
    if (decision->queue.request) {
        decision->queue = call_for(&decision->arena, decision, own, false);
        decision->queue.request->was_runner = true;
        if (queue_call_ask(&decision->queue, &decision->diagnostics))
            await_grant(&decision->arena, decision, &decision->queue, NULL, &decision->diagnostics);
    } else {
        claim_best(&decision->arena, claim_store_of_node(), &decision->node.groups, &own,
                   placement_has_mps(&decision->node), 0, &decision->diagnostics);
    }
    if (marker >= 0)
        claim_store_adopt(marker);
    hand_over(decision, -1);
}

bool admission_sizes_memory(const struct decision *decision)
{
    return decision->role.kind == ROLE_RANK && decision->waited_ms != UNKNOWN &&
           decision->placement.group.count && decision->command &&
           decision->node.config.settings.of[KEY_GPU_MEMORY].word == LIMIT_AUTO;
}

bool admission_await_memory(const struct decision *decision, long long bytes, bool is_repeat,
                            int *wanted_mib)
{
    struct arena arena = {0};
    struct diagnostics ignored = {0};
    struct queue_call call = call_for(&arena, decision, own_group(&arena, decision), false);
    call.request->asked_ms = decision->start_ms;
    call.request->allocation.has_failed = true;
    call.request->allocation.is_repeat = is_repeat;
    call.request->allocation.mib =
        bytes >> 20 < INT_MAX ? (int)((bytes + (1 << 20) - 1) >> 20) : INT_MAX;
    bool goes_on = queue_call_ask(&call, &ignored) &&
                   await_grant(&arena, decision, &call, NULL, &ignored) && !call.answer.is_last_try;
    *wanted_mib = call.answer.wanted_mib;
    close(call.lifeline);
    diagnostics_free(&ignored);
    arena_free(&arena);
    return goes_on;
}
