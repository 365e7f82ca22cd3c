#include "gpu_history.h"

struct mark gpu_history_at(struct gpu_history history, double time)
{
    if (!history.count || time <= history.marks->time)
        return (struct mark){.time = time};
    size_t low = 0, high = history.count - 1;
    while (high - low > 1)
        *(history.marks[(low + high) / 2].time <= time ? &low : &high) = (low + high) / 2;
    struct mark before = history.marks[low], after = history.marks[high];
    double part = time < after.time ? (time - before.time) / (after.time - before.time) : 1;
    for (enum seconds_kind kind = 0; kind < SECONDS_KINDS; kind++)
        before.sums[kind] += part * (after.sums[kind] - before.sums[kind]);
    before.time = time;
    return before;
}

/* An interval's figures are sums over its whole time. What earlier intervals do not account for
 * belongs to the part that it adds, after the last mark. */
static struct mark mark_after(struct gpu_history history, const struct interval *interval)
{
    const struct record_use *use = interval->use;
    struct mark next = history.marks[history.count - 1],
                start = gpu_history_at(history, interval->from);
    double seconds = interval->to - next.time,
           sampled = interval->to - interval->from - use->unsampled_seconds;
    sampled = sampled > 0 ? sampled : 0;
    const struct {
        enum seconds_kind amount, known;
        float figure;
        double sum;
    } told[] = {{SECONDS_BUSY, SECONDS_BUSY_KNOWN, use->busy, sampled * use->busy / 100},
                {SECONDS_SMS, SECONDS_SMS_KNOWN, use->sms, sampled * use->sms / 100},
                {WATT_SECONDS, SECONDS_WATTS_KNOWN, use->joules, use->joules}};
    for (int i = 0; i < COUNT_OF(told); i++) {
        enum seconds_kind amount = told[i].amount;
        double rest = told[i].sum - (next.sums[amount] - start.sums[amount]);
        next.sums[amount] += rest < 0                                   ? 0
                             : amount != WATT_SECONDS && rest > seconds ? seconds
                                                                        : rest;
        next.sums[told[i].known] += told[i].figure >= 0 ? seconds : 0;
    }
    next.sums[SECONDS_USED] += seconds;
    next.time = interval->to;
    return next;
}

struct gpu_history gpu_history_of(struct arena *arena, struct intervals intervals)
{
    struct gpu_history history = {arena_alloc(arena, 2 * intervals.count, sizeof *history.marks),
                                  0};
    for (const struct interval *interval = intervals.items;
         interval < intervals.items + intervals.count; interval++) {
        if (!interval->use)
            continue;
        if (!history.count || history.marks[history.count - 1].time < interval->from) {
            history.marks[history.count] = gpu_history_at(history, interval->from);
            history.count++;
        }
        if (history.marks[history.count - 1].time < interval->to) {
            history.marks[history.count] = mark_after(history, interval);
            history.count++;
        }
    }
    return history;
}
