#include "granting.h"

#include "sizing.h"
#include "turns.h"
#include "util/clock.h"
#include "util/node_socket.h"

#include "watchdog.h"

enum {
    FETCH_MS = 5000, /* a waiter that takes longer is stuck, and loses its place to the next */
    BOOKING_MS = 60000,
    SLOW_ROUND_MS = TURNS_PERIOD_MS / 2,
    QUICK_ROUND_MS = 500, /* nothing tells when memory is freed, or a process goes idle */
    RETRY_MS = 5,
};

static struct observation_needs needs_of(const struct callers *callers)
{
    struct observation_needs needs = {.processes = callers->auto_count};
    for (const struct queue_caller *caller = TAILQ_FIRST(&callers->allocating); caller;
         caller = TAILQ_NEXT(caller, link))
        needs.activity |= caller->pool != 0;
    for (const struct line *line = LIST_FIRST(&callers->lines); line;
         line = LIST_NEXT(line, link)) {
        needs.activity |= line->head.pool != 0;
        needs.processes |= line->head.pool || line->head.limits.mib ||
                           line->head.obstacle.kind == OBSTACLE_EXCLUSIVE;
    }
    return needs;
}

static struct shown_limits limits_of(const struct queue *queue, const struct queue_caller *caller,
                                     int slot)
{
    return (struct shown_limits){slot,
                                 caller->request->limits.cap,
                                 caller->request->limits.mib_is_auto
                                     ? auto_memory_promise(&caller->ensemble->memory)
                                     : caller->request->limits.mib,
                                 caller->pool,
                                 {caller->pid, 0, procfs_namespace()},
                                 queue->mark};
}

/* Returns whether the caller has a claim on the GPU. */
static bool add_caller_to(struct queue *queue, struct queue_gpu *gpu, struct queue_caller *caller)
{
    int position = 0;
    while (position < caller->group.count && caller->group.gpus[position] != gpu)
        position++;
    if (position == caller->group.count)
        return false;
    if (!caller->slots)
        ARENA_PUSH(&queue->observation.latest, gpu->holders, gpu->holder_count,
                   (struct holder){limits_of(queue, caller, UNKNOWN), .is_booking = true,
                                   .is_own = true, .caller = caller});
    for (struct holder *holder = gpu->holders;
         caller->slots && holder < gpu->holders + gpu->holder_count; holder++)
        if (holder->shown.slot == caller->slots[position] &&
            holder->shown.process.pid == caller->pid)
            holder->caller = caller;
    return caller->slots;
}

/* Adds what only this queue knows to what any could see. */
static void look(struct queue *queue)
{
    struct observation *observation = &queue->observation;
    observation_renew(observation, needs_of(&queue->callers));
    for (int i = 0; i < observation->count; i++) {
        struct queue_gpu *gpu = observation->gpus[i];
        int own_claims = 0;
        for (int j = 0; j < gpu->holder_count; j++)
            gpu->holders[j].is_own = gpu->holders[j].shown.queue == queue->mark;
        for (struct queue_caller *caller = TAILQ_FIRST(&queue->callers.placed); caller;
             caller = TAILQ_NEXT(caller, link))
            own_claims += add_caller_to(queue, gpu, caller);
        if (gpu->claims > own_claims)
            observation_watch_claims(observation, gpu);
    }
    sizing_update(&queue->callers, observation);
}

static bool bind_name(struct queue_caller *caller, const char *name)
{
    int descriptor = node_socket_bind(name, SOCK_DGRAM);
    if (descriptor >= 0)
        number_set_add(&caller->arena, &caller->descriptors, descriptor);
    return descriptor >= 0;
}

/* All queues go for a GPU's lowest free slot, so of two that have seen the same only one wins. */
static bool bind_place(const struct queue *queue, struct queue_caller *caller,
                       const struct queue_group *group)
{
    struct arena scratch = {0};
    bool is_bound = true;
    caller->slots = arena_alloc(&caller->arena, group->count, sizeof *caller->slots);
    for (int i = 0; is_bound && i < group->count; i++) {
        const struct queue_gpu *gpu = group->gpus[i];
        int slot = caller->slots[i] = gpu->free_slot;
        is_bound = bind_name(caller, arena_printf(&scratch, SOCKET_CLAIM, gpu->identity, slot)) &&
                   bind_name(caller, shown_limits_name(&scratch, gpu->identity,
                                                       limits_of(queue, caller, slot)));
    }
    arena_free(&scratch);
    return is_bound;
}

/* Of two that race for the last place in different slots, at least one sees the other here. */
static bool still_has_room(struct queue *queue, const struct queue_caller *caller,
                           struct grant grant)
{
    look(queue);
    bool has_room = true;
    for (int i = 0; i < grant.group->count; i++) {
        const struct queue_gpu *gpu = grant.group->gpus[i];
        struct queue_gpu before = *gpu;
        before.claims--;
        before.holders = NULL;
        before.holder_count = 0;
        before.has_process &= before.claims > 0;
        for (int j = 0; j < gpu->holder_count; j++)
            if (gpu->holders[j].shown.slot != caller->slots[i])
                ARENA_PUSH(&queue->observation.latest, before.holders, before.holder_count,
                           gpu->holders[j]);
        has_room &= grant.passes_cap || rules_has_room(grant.head, &before, clock_ms());
    }
    return has_room;
}

static bool is_stopped(const struct queue_caller *caller)
{
    struct arena arena = {0};
    struct process_status status;
    bool stopped = procfs_status(&arena, caller->pid, &status) && status.is_stopped;
    arena_free(&arena);
    return stopped;
}

/* Those on the GPU, with the caller and the GPU's part of the waiters behind it. */
static int expected_runs(const struct queue_caller *caller, const struct queue_gpu *gpu)
{
    int groups = caller->line->head.group_count, behind = 0, runs = gpu->claims + !caller->slots;
    while ((caller = TAILQ_NEXT(caller, link)) && runs + behind / groups < gpu->auto_cap)
        behind++;
    return runs + behind / groups;
}

/* False if another queue was quicker. */
static bool carry_out(struct queue *queue, struct grant grant)
{
    struct queue_caller *caller = TAILQ_FIRST(&((struct line *)grant.head)->waiters);
    if (is_stopped(caller)) {
        callers_drop(&queue->callers, caller);
        return true;
    }
    if (!grant.head->limits.is_booking &&
        !(bind_place(queue, caller, grant.group) && still_has_room(queue, caller, grant))) {
        callers_close_names(caller);
        return false;
    }
    struct queue_gpu *first = grant.group->gpus[0];
    if (grant.head->limits.cap_is_auto) {
        caller->answer.auto_cap = first->auto_cap;
        caller->answer.runs = expected_runs(caller, first);
        const struct auto_limit *limit = &observed(first)->limit;
        caller->answer.found = (struct found_limit){
            limit->reason == LIMIT_RISING ? limit->limit : limit->found, limit->reason};
    }
    caller->answer.is_granted = true;
    caller->answer.passes_cap = grant.passes_cap;
    caller->answer.group = grant.group->number;
    caller->answer.slot = caller->slots ? caller->slots[0] : first->free_slot;
    caller->deadline_ms = clock_ms() + FETCH_MS;
    callers_place(&queue->callers, caller, grant.group);
    callers_wake(caller);
    return true;
}

void granting_note_fetched(struct queue_caller *caller)
{
    callers_close_names(caller);
    caller->state = CALLER_HAS_PLACE;
    caller->deadline_ms = caller->slots ? 0 : clock_ms() + BOOKING_MS;
}

/* A program that works on a GPU and has never asked, as in a container, keeps its place. */
static bool turn_into_place(struct queue *queue, struct queue_caller *booked)
{
    bool is_at_work = false;
    for (int i = 0; !is_at_work && booked->pid && i < queue->observation.count; i++)
        is_at_work = observation_finds_process(queue->observation.gpus[i], booked->pid);
    booked->deadline_ms = 0;
    if (is_at_work)
        look(queue);
    return is_at_work && bind_place(queue, booked, &booked->group);
}

/* Returns the earliest deadline that is left, or `latest_ms`. */
static long long end_the_overdue(struct queue *queue, long long latest_ms)
{
    for (struct queue_caller *caller = TAILQ_FIRST(&queue->callers.placed), *next; caller;
         caller = next) {
        next = TAILQ_NEXT(caller, link);
        if (caller->deadline_ms > clock_ms())
            latest_ms = caller->deadline_ms < latest_ms ? caller->deadline_ms : latest_ms;
        else if (caller->deadline_ms &&
                 (caller->state == CALLER_IS_GRANTED || !turn_into_place(queue, caller)))
            callers_drop(&queue->callers, caller);
    }
    return latest_ms;
}

static void wake_the_hopeless(const struct callers *callers)
{
    for (struct line *line = LIST_FIRST(&callers->lines); line; line = LIST_NEXT(line, link)) {
        struct queue_caller *first = TAILQ_FIRST(&line->waiters);
        if (line->head.obstacle.kind == OBSTACLE_IDLE_POOL && !first->answer.is_hopeless) {
            first->answer.is_hopeless = true;
            callers_wake(first);
        }
    }
}

long long granting_round(struct queue *queue)
{
    struct observation *observation = &queue->observation;
    long long due_ms = end_the_overdue(queue, clock_ms() + SLOW_ROUND_MS);
    for (bool goes_on = true; goes_on;) {
        int count = 0;
        watchdog_renew();
        look(queue);
        struct queue_head **heads = callers_heads(&observation->latest, &queue->callers, &count);
        struct grant grant = rules_next_grant(&observation->latest, heads, count, clock_ms());
        goes_on = grant.head && carry_out(queue, grant);
        if (grant.head && !goes_on)
            return clock_ms() + RETRY_MS;
    }
    turns_show(observation->gpus, observation->count);
    wake_the_hopeless(&queue->callers);
    sizing_judge_allocations(&queue->callers, observation);
    long long quick_ms = queue->callers.auto_count ? sizing_next_reading_ms(observation)
                                                   : clock_ms() + QUICK_ROUND_MS;
    return needs_of(&queue->callers).processes && quick_ms < due_ms ? quick_ms : due_ms;
}
