#include "callers.h"

#include "util/clock.h"
#include "util/text.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

void callers_init(struct callers *callers, int most_lifelines)
{
    static struct arena lasting;
    *callers = (struct callers){
        .by_lifeline = arena_alloc(&lasting, most_lifelines, sizeof(struct queue_caller *)),
        .most_lifelines = most_lifelines};
    TAILQ_INIT(&callers->placed);
    TAILQ_INIT(&callers->allocating);
}

static struct ensemble *join_ensemble(struct callers *callers, unsigned long long key)
{
    struct ensemble *ensemble = LIST_FIRST(&callers->ensembles);
    while (ensemble && ensemble->key != key)
        ensemble = LIST_NEXT(ensemble, link);
    if (!ensemble) {
        ensemble = calloc(1, sizeof *ensemble);
        if (!ensemble)
            arena_run_out();
        ensemble->key = key;
        LIST_INSERT_HEAD(&callers->ensembles, ensemble, link);
    }
    ensemble->callers++;
    return ensemble;
}

static void leave_ensemble(struct ensemble *ensemble)
{
    if (--ensemble->callers)
        return;
    LIST_REMOVE(ensemble, link);
    free(ensemble);
}

/* A pool's workers keep their places while they have no task. They are forks of their parent, or
 * were started by Python's multiprocessing or by joblib. */
static unsigned pool_of(const struct queue_request *request, int pid)
{
    struct arena arena = {0};
    struct process_status status;
    struct string_list words = procfs_strings(&arena, pid, "cmdline");
    bool is_worker = request->is_forked;
    for (int i = 1; i < words.count; i++)
        is_worker |= text_matches_any("--multiprocessing-fork *.popen_loky_posix", words.items[i]);
    unsigned pool =
        is_worker && procfs_status(&arena, pid, &status)
            ? (unsigned)text_hash(procfs_name(&arena, procfs_identify(status.parent))) | 1U
            : 0;
    arena_free(&arena);
    return pool;
}

/* Returns whether it has any. Those that wait find its pool closed, and so stay on its GPU. */
static bool wake_tasks(const struct callers *callers, unsigned long long runner)
{
    bool has_tasks = false;
    for (int i = 0; i < callers->most_lifelines; i++) {
        const struct queue_caller *task = callers->by_lifeline[i];
        if (task && task->request->runner == runner && task->request->self != runner) {
            has_tasks = true;
            callers_wake(task);
        }
    }
    return has_tasks;
}

static unsigned long long key_of(const struct queue_request *request, const struct queue_head *head)
{
    struct arena arena = {0};
    struct text text = text_new(&arena);
    text_printf(&text, "%llx %d %d %d %d %x %d", request->turn_ensemble, head->limits.cap,
                head->limits.mib, head->limits.has_mps, head->limits.is_booking, head->pool,
                head->has_tasks);
    text_printf(&text, " %d %llx", head->limits.cap_is_auto,
                head->limits.mib_is_auto ? request->ensemble : 0);
    for (const struct queue_choice *choice = request->choices;
         choice < request->choices + request->count; choice++)
        text_printf(&text, " %s %d %d", choice->identity, choice->group, choice->distance);
    unsigned long long key = text_hash(text.data);
    arena_free(&arena);
    return key;
}

static struct line *line_for(struct callers *callers, struct observation *observation,
                             const struct queue_request *request, struct queue_head head)
{
    unsigned long long key = key_of(request, &head);
    struct line *line = LIST_FIRST(&callers->lines);
    while (line && line->key != key)
        line = LIST_NEXT(line, link);
    if (line)
        return line;
    struct arena arena = {0};
    for (int i = 0; i < request->count; i++) {
        const struct queue_choice *choice = &request->choices[i];
        if (!i || choice->group != choice[-1].group)
            ARENA_PUSH(&arena, head.groups, head.group_count,
                       (struct queue_group){.number = choice->group, .distance = choice->distance});
        struct queue_group *group = &head.groups[head.group_count - 1];
        ARENA_PUSH(&arena, group->gpus, group->count, observation_gpu(observation, choice));
    }
    line = arena_alloc(&arena, 1, sizeof *line);
    *line = (struct line){head, .arena = arena, .key = key};
    TAILQ_INIT(&line->waiters);
    LIST_INSERT_HEAD(&callers->lines, line, link);
    return line;
}

static bool is_loaded(const struct queue_caller *caller)
{
    return (caller->state == CALLER_WAITS) != caller->request->limits.is_booking;
}

static bool is_auto(const struct queue_caller *caller)
{
    return caller->request->limits.cap_is_auto || caller->request->limits.mib_is_auto;
}

static void join_line(struct callers *callers, struct observation *observation,
                      const struct queue_request *request, struct queue_caller *caller)
{
    caller->line = line_for(callers, observation, request,
                            (struct queue_head){request->limits, .pool = caller->pool,
                                                .has_tasks = request->was_runner &&
                                                             wake_tasks(callers, request->self)});
    struct queue_caller *before = TAILQ_LAST(&caller->line->waiters, caller_list);
    while (before && before->request->asked_ms > request->asked_ms)
        before = TAILQ_PREV(before, caller_list, link);
    if (before)
        TAILQ_INSERT_AFTER(&caller->line->waiters, before, caller, link);
    else
        TAILQ_INSERT_HEAD(&caller->line->waiters, caller, link);
}

/* Of several GPUs, the first is taken to be the one that is full. */
static void join_allocating(struct callers *callers, struct observation *observation,
                            const struct queue_request *request, struct queue_caller *caller)
{
    caller->state = CALLER_ALLOCATES;
    caller->allocation =
        (struct allocation){request->allocation.mib, request->asked_ms,
                            request->allocation.is_repeat, .lowest_free_mib = LLONG_MAX};
    ARENA_PUSH(&caller->arena, caller->group.gpus, caller->group.count,
               observation_gpu(observation, request->choices));
    TAILQ_INSERT_TAIL(&callers->allocating, caller, link);
}

struct queue_caller *callers_add(struct callers *callers, struct observation *observation,
                                 const struct queue_request *request, int pid, int lifeline)
{
    struct arena arena = {0};
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    struct queue_request *kept =
        memcpy(arena_alloc(&arena, 1, sizeof *kept), request, sizeof *kept);
    struct queue_caller *caller = arena_alloc(&arena, 1, sizeof *caller);
    *caller =
        (struct queue_caller){.arena = arena,
                              .pid = pid,
                              .lifeline = lifeline,
                              .pool = pool_of(request, pid),
                              .request = kept,
                              .answer.ticket = {lifeline, now.tv_sec * 1000000000LL + now.tv_nsec},
                              .turn_ensemble = join_ensemble(callers, request->turn_ensemble)};
    caller->ensemble = join_ensemble(callers, request->ensemble);
    (request->allocation.has_failed ? join_allocating : join_line)(callers, observation, request,
                                                                   caller);
    callers->auto_count += is_auto(caller);
    caller->turn_ensemble->loaded_callers += is_loaded(caller);
    callers->count++;
    return callers->by_lifeline[lifeline] = caller;
}

struct queue_caller *callers_find(const struct callers *callers, struct queue_ticket ticket)
{
    struct queue_caller *caller = ticket.number >= 0 && ticket.number < callers->most_lifelines
                                      ? callers->by_lifeline[ticket.number]
                                      : NULL;
    return caller && caller->answer.ticket.issued_ns == ticket.issued_ns ? caller : NULL;
}

static void leave_line(struct queue_caller *caller)
{
    struct line *line = caller->line;
    struct arena arena = line->arena;
    caller->line = NULL;
    TAILQ_REMOVE(&line->waiters, caller, link);
    if (!TAILQ_EMPTY(&line->waiters))
        return;
    LIST_REMOVE(line, link);
    arena_free(&arena);
}

void callers_place(struct callers *callers, struct queue_caller *caller,
                   const struct queue_group *group)
{
    size_t size = sizeof(struct queue_gpu *);
    caller->group = *group;
    caller->group.gpus =
        memcpy(arena_alloc(&caller->arena, group->count, size), group->gpus, group->count * size);
    caller->turn_ensemble->loaded_callers -= is_loaded(caller);
    caller->state = CALLER_IS_GRANTED;
    caller->turn_ensemble->loaded_callers += is_loaded(caller);
    caller->turn_ensemble->served_ms[caller->request->limits.is_booking] = clock_ms();
    leave_line(caller);
    TAILQ_INSERT_TAIL(&callers->placed, caller, link);
}

void callers_close_names(struct queue_caller *caller)
{
    for (int i = 0; i < caller->descriptors.count; i++)
        close(caller->descriptors.items[i]);
    caller->descriptors = (struct number_set){0};
}

void callers_drop(struct callers *callers, struct queue_caller *caller)
{
    struct arena arena = caller->arena;
    if (caller->line)
        leave_line(caller);
    else
        TAILQ_REMOVE(caller->state == CALLER_ALLOCATES ? &callers->allocating : &callers->placed,
                     caller, link);
    auto_memory_note_end(&caller->ensemble->memory, &caller->memory);
    leave_ensemble(caller->ensemble);
    callers->auto_count -= is_auto(caller);
    caller->turn_ensemble->loaded_callers -= is_loaded(caller);
    leave_ensemble(caller->turn_ensemble);
    callers_close_names(caller);
    callers->by_lifeline[caller->lifeline] = NULL;
    callers->count--;
    close(caller->lifeline);
    arena_free(&arena);
}

void callers_wake(const struct queue_caller *caller)
{
    (void)!write(caller->lifeline, "", 1);
}

struct queue_head **callers_heads(struct arena *arena, const struct callers *callers, int *count)
{
    struct queue_head **heads = NULL;
    *count = 0;
    for (struct line *line = LIST_FIRST(&callers->lines); line; line = LIST_NEXT(line, link)) {
        const struct queue_caller *first = TAILQ_FIRST(&line->waiters);
        if (line->head.limits.mib_is_auto)
            line->head.limits.mib = auto_memory_promise(&first->ensemble->memory);
        line->head.asked_ms = first->request->asked_ms;
        line->head.preferred_group = first->request->preferred_group;
        line->head.served_ms = first->turn_ensemble->served_ms[line->head.limits.is_booking];
        line->head.has_loaded_run = first->turn_ensemble->loaded_callers;
        ARENA_PUSH(arena, heads, *count, &line->head);
    }
    return heads;
}
