#include "hours.h"

#include "util/text.h"

#include <stdlib.h>

enum { SECONDS_AN_HOUR = 3600, JOULES_A_KWH = 3600000 };

/* In GPU-seconds. */
struct hours {
    double used, unused;
    double busy, sms, busy_known, sms_known; /* the last two are the time that was measured */
    double joules;
    int peak_mib;
    bool is_known, has_energy;
};

/* A time for which one GPU was used or held. */
struct stay {
    unsigned long long gpu;
    double from, to;
    const struct record_use *use; /* NULL for one that was held */
    bool is_allocated;            /* by a scheduler, and so held between its steps too */
};

struct stays {
    struct stay *items;
    size_t count;
};

/* Of stays that start together, the longest comes first and speaks for the rest. */
static int by_gpu_then_start(const void *a, const void *b)
{
    const struct stay *left = a, *right = b;
    return left->gpu != right->gpu     ? (left->gpu > right->gpu ? 1 : -1)
           : left->from != right->from ? (left->from > right->from ? 1 : -1)
                                       : (left->to < right->to) - (left->to > right->to);
}

enum amount { AMOUNT_BUSY, AMOUNT_SMS, AMOUNT_JOULES, AMOUNT_COUNT };

/* What has been counted for one GPU up to a moment. Between two of these it grows evenly. */
struct mark {
    double time, amounts[AMOUNT_COUNT];
};

static double counted_until(const struct mark *marks, size_t count, double time, enum amount amount)
{
    size_t low = 0, high = count - 1;
    while (high - low > 1)
        *(marks[(low + high) / 2].time <= time ? &low : &high) = (low + high) / 2;
    double span = marks[high].time - marks[low].time,
           share = span > 0 ? (time - marks[low].time) / span : 1;
    return marks[low].amounts[amount] +
           share * (marks[high].amounts[amount] - marks[low].amounts[amount]);
}

/* A stay's figures are sums over its whole time. What earlier stays do not account for belongs to
 * the part that it adds, after the last mark. */
static struct mark add_figures(struct hours *hours, const struct stay *stay,
                               const struct mark *marks, size_t count)
{
    const struct record_use *use = stay->use;
    const struct mark *last = &marks[count - 1];
    double seconds = stay->to - last->time,
           sampled = stay->to - stay->from - use->unsampled_seconds;
    sampled = sampled > 0 ? sampled : 0;
    double sums[AMOUNT_COUNT] = {sampled * use->busy / 100, sampled * use->sms / 100, use->joules},
           added[AMOUNT_COUNT];
    struct mark next = {.time = stay->to};
    for (enum amount amount = 0; amount < AMOUNT_COUNT; amount++) {
        double rest = sums[amount] -
                      (last->amounts[amount] - counted_until(marks, count, stay->from, amount));
        added[amount] = rest < 0 ? 0 : amount != AMOUNT_JOULES && rest > seconds ? seconds : rest;
        next.amounts[amount] = last->amounts[amount] + added[amount];
    }
    hours->busy += added[AMOUNT_BUSY];
    hours->sms += added[AMOUNT_SMS];
    hours->joules += added[AMOUNT_JOULES];
    hours->busy_known += use->busy >= 0 ? seconds : 0;
    hours->sms_known += use->sms >= 0 ? seconds : 0;
    hours->has_energy |= use->joules >= 0;
    return next;
}

/* The seconds that the stays cover. Each adds only the time that no earlier one on its GPU has. */
static double cover(struct arena *arena, struct hours *hours, struct stays stays)
{
    struct mark *marks = arena_alloc(arena, stays.count + 1, sizeof *marks);
    size_t count = 0;
    double total = 0;
    if (stays.count)
        qsort(stays.items, stays.count, sizeof *stays.items, by_gpu_then_start);
    for (const struct stay *stay = stays.items; stay < stays.items + stays.count; stay++) {
        if (!count || stay->gpu != stay[-1].gpu ||
            (marks[count - 1].time < stay->from && !stay->is_allocated)) {
            marks[0] = (struct mark){.time = stay->from};
            count = 1;
        }
        if (stay->to <= marks[count - 1].time)
            continue;
        total += stay->to - marks[count - 1].time;
        marks[count] =
            stay->use ? add_figures(hours, stay, marks, count) : (struct mark){.time = stay->to};
        count++;
    }
    return total;
}

/* The steps of one scheduler job, such as 7.0 and 7.1, hold the same GPUs. */
static void add_held(struct arena *arena, struct stays *held, struct record_list job)
{
    struct stay stay = {.gpu = record_allocation(job.items[0]), .is_allocated = true};
    for (size_t i = 0; i < job.count; i++) {
        const struct record_end *end = record_end_of(job.items[i]);
        if (end && (!stay.to || end->time - end->seconds < stay.from))
            stay.from = end->time - end->seconds;
        if (end && end->time > stay.to)
            stay.to = end->time;
    }
    struct gpu_counts counts = usage_count_gpus(job);
    for (int left = counts.held - counts.unmeasured; stay.to && left > 0; left--, stay.gpu++)
        ARENA_PUSH(arena, held->items, held->count, stay);
}

static void add_host(struct hours *hours, struct record_list ranks)
{
    struct arena arena = {0};
    struct stays used = {0}, held = {0};
    for (size_t i = 0; i < ranks.count; i++) {
        const struct record_end *end = record_end_of(ranks.items[i]);
        hours->is_known |= end != NULL;
        for (int j = 0; end && j < end->use_count; j++) {
            struct stay stay = {end->uses[j].identity, end->time - end->seconds, end->time,
                                &end->uses[j], false};
            hours->peak_mib =
                stay.use->peak_mib > hours->peak_mib ? stay.use->peak_mib : hours->peak_mib;
            ARENA_PUSH(&arena, used.items, used.count, stay);
            stay.use = NULL;
            if (!(ranks.items[i]->facts & FACT_SCHEDULED))
                ARENA_PUSH(&arena, held.items, held.count, stay);
        }
    }
    for (struct record_list job;
         hours->is_known && (job = record_list_next(&ranks, offsetof(struct record, job))).count;)
        for (size_t first = 0, next = 1; first < job.count; next++) {
            if (next < job.count && job.items[next]->attempt == job.items[first]->attempt)
                continue;
            if (job.items[first]->facts & FACT_SCHEDULED)
                add_held(&arena, &held, (struct record_list){job.items + first, next - first});
            first = next;
        }

    double used_seconds = cover(&arena, hours, used), held_seconds = cover(&arena, hours, held);
    hours->used += used_seconds;
    hours->unused += held_seconds > used_seconds ? held_seconds - used_seconds : 0;
    arena_free(&arena);
}

struct usage_figures hours_of(struct record_list ranks)
{
    struct hours hours = {.peak_mib = -1};
    for (struct record_list host;
         (host = record_list_next(&ranks, offsetof(struct record, host))).count;)
        add_host(&hours, host);
    if (!hours.is_known)
        return (struct usage_figures){{-1, -1, -1, -1, -1, -1}, 0};

    bool is_idle = hours.used <= 0 && hours.unused > 0;
    return (struct usage_figures){
        {[FIGURE_GPU_HOURS] = (hours.used + hours.unused) / SECONDS_AN_HOUR,
         [FIGURE_UNUSED_HOURS] = hours.unused / SECONDS_AN_HOUR,
         [FIGURE_BUSY] = hours.busy_known > 0 || is_idle
                             ? 100 * hours.busy / (hours.busy_known + hours.unused)
                             : -1,
         [FIGURE_SMS] = hours.sms_known > 0 || is_idle
                            ? 100 * hours.sms / (hours.sms_known + hours.unused)
                            : -1,
         [FIGURE_ENERGY] = hours.has_energy ? hours.joules / JOULES_A_KWH : -1,
         [FIGURE_PEAK] = hours.peak_mib},
        (hours.busy_known - hours.busy + hours.unused) / SECONDS_AN_HOUR};
}
