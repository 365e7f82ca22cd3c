#include "gpu_seconds.h"

#include "gpu_history.h"
#include "holdings.h"
#include "jobs.h"

#include <float.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum presence {
    PRESENCE_USES,
    PRESENCE_HOLDS,
    PRESENCE_UNMEASURED, /* for as long as its job is known to have run */
    PRESENCE_UNENDED     /* from a rank's first line, until another job or rank comes */
};

/* One who has a part in a GPU for a while. */
struct party {
    enum presence presence;
    struct record_end *end;        /* if it uses the GPU */
    struct allocation *allocation; /* if it holds it */
    double at_arrival[SECONDS_KINDS];
};

struct event {
    double time;
    struct party *party;
    bool is_arrival;
};

struct events {
    struct event *items;
    size_t count;
};

static void add_party(struct arena *arena, struct events *events, struct party party,
                      struct extent extent)
{
    if (extent.from >= extent.to)
        return;
    struct party *kept = arena_alloc(arena, 1, sizeof *kept);
    *kept = party;
    ARENA_PUSH(arena, events->items, events->count, (struct event){extent.from, kept, true});
    if (party.presence != PRESENCE_UNENDED)
        ARENA_PUSH(arena, events->items, events->count, (struct event){extent.to, kept, false});
}

static int by_job_and_program(const struct interval *left, const struct interval *right)
{
    uintptr_t one = (uintptr_t)left->rank->program, other = (uintptr_t)right->rank->program;
    return one != other ? (one > other ? 1 : -1) : jobs_compare(left->rank, right->rank);
}

static int by_job_program_and_start(const void *a, const void *b)
{
    const struct interval *left = a, *right = b;
    int order = by_job_and_program(left, right);
    return order ? order : (left->from > right->from) - (left->from < right->from);
}

/* A job's program counts once on a GPU, however many ranks it has there. */
static void add_intervals(struct arena *arena, struct events *events, struct intervals intervals)
{
    double covered = -DBL_MAX;
    if (intervals.count)
        qsort(intervals.items, intervals.count, sizeof *intervals.items, by_job_program_and_start);
    for (const struct interval *interval = intervals.items;
         interval < intervals.items + intervals.count; interval++) {
        covered = interval == intervals.items || by_job_and_program(interval - 1, interval)
                      ? -DBL_MAX
                      : covered;
        if (!interval->use) { /* whose time has lost its fraction */
            add_party(arena, events, (struct party){.presence = PRESENCE_UNENDED},
                      (struct extent){interval->rank->time + 1.0, DBL_MAX});
            continue;
        }
        add_party(
            arena, events, (struct party){PRESENCE_USES, .end = record_end_of(interval->rank)},
            (struct extent){interval->from > covered ? interval->from : covered, interval->to});
        covered = interval->to > covered ? interval->to : covered;
    }
}

static int by_time(const void *a, const void *b)
{
    const struct event *left = a, *right = b;
    return left->time != right->time ? (left->time > right->time ? 1 : -1)
                                     : (int)left->party->presence - (int)right->party->presence;
}

static void settle(const struct party *party, const double *each)
{
    if (party->allocation)
        party->allocation->unused_seconds +=
            each[SECONDS_UNUSED] - party->at_arrival[SECONDS_UNUSED];
    for (enum seconds_kind kind = 0; party->end && kind < SECONDS_KINDS; kind++)
        if (kind != SECONDS_UNUSED)
            party->end->gpu_seconds[kind] += (float)(each[kind] - party->at_arrival[kind]);
}

/* `each` is what a party would have got that had been there from the start. */
static void deal_out(struct events events, struct gpu_history history)
{
    double each[SECONDS_KINDS] = {0};
    int present[PRESENCE_UNENDED + 1] = {0};
    struct mark last = {0};
    if (events.count)
        qsort(events.items, events.count, sizeof *events.items, by_time);
    for (const struct event *event = events.items; event < events.items + events.count; event++) {
        struct mark now = gpu_history_at(history, event->time);
        for (enum seconds_kind kind = 0; present[PRESENCE_USES] && kind < SECONDS_KINDS; kind++)
            each[kind] += (now.sums[kind] - last.sums[kind]) / present[PRESENCE_USES];
        if (present[PRESENCE_HOLDS] && !present[PRESENCE_USES] && !present[PRESENCE_UNMEASURED] &&
            !present[PRESENCE_UNENDED])
            each[SECONDS_UNUSED] += (now.time - last.time) / present[PRESENCE_HOLDS];
        last = now;

        struct party *party = event->party;
        present[party->presence] += event->is_arrival ? 1 : -1;
        if (event->is_arrival && party->presence <= PRESENCE_HOLDS)
            present[PRESENCE_UNENDED] = 0;
        if (event->is_arrival)
            memcpy(party->at_arrival, each, sizeof each);
        else
            settle(party, each);
    }
}

/* A job's programs and steps divide its unused time by how much they used. */
static void divide_unused(const struct allocation *allocation)
{
    double used = 0, ended = 0;
    for (size_t i = 0; i < allocation->ranks.count; i++) {
        const struct record_end *end = record_end_of(allocation->ranks.items[i]);
        used += end ? end->gpu_seconds[SECONDS_USED] : 0;
        ended += end != NULL;
    }
    for (size_t i = 0; i < allocation->ranks.count; i++) {
        struct record_end *end = record_end_of(allocation->ranks.items[i]);
        if (end)
            end->gpu_seconds[SECONDS_UNUSED] =
                (float)(allocation->unused_seconds *
                        (used > 0 ? end->gpu_seconds[SECONDS_USED] / used : 1 / ended));
    }
}

static void work_out_host(struct record_list host)
{
    struct arena arena = {0};
    struct intervals rest = intervals_of(&arena, host);
    struct holdings holdings = holdings_of(&arena, host, rest);
    for (size_t next = 0; rest.count || next < holdings.count;) {
        struct arena scratch = {0};
        struct events events = {0};
        bool has_intervals = rest.count && (next == holdings.count ||
                                            rest.items->identity <= holdings.items[next].gpu);
        unsigned long long gpu = has_intervals ? rest.items->identity : holdings.items[next].gpu;
        struct intervals intervals =
            has_intervals ? intervals_next_gpu(&rest) : (struct intervals){0};
        struct gpu_history history = gpu_history_of(&scratch, intervals);
        add_intervals(&scratch, &events, intervals);
        for (; next < holdings.count && holdings.items[next].gpu == gpu; next++) {
            const struct held_gpu *held = &holdings.items[next];
            add_party(&scratch, &events,
                      held->is_unmeasured
                          ? (struct party){.presence = PRESENCE_UNMEASURED}
                          : (struct party){PRESENCE_HOLDS, .allocation = held->allocation},
                      held->allocation->extent);
        }
        deal_out(events, history);
        arena_free(&scratch);
    }
    for (size_t i = 0; i < holdings.allocation_count; i++)
        divide_unused(&holdings.allocations[i]);
    arena_free(&arena);
}

void gpu_seconds_work_out(struct records all)
{
    struct arena arena = {0};
    for (struct record_list rest = record_list_by_host_if_ended(&arena, all), host;
         (host = record_list_next(&rest, offsetof(struct record, host))).count;)
        work_out_host(host);
    arena_free(&arena);
}
