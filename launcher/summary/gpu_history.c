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
    for (enum share share = 0; share < SHARE_COUNT; share++)
        before.sums[share] += part * (after.sums[share] - before.sums[share]);
    before.time = time;
    return before;
}

/* A stay's figures are sums over its whole time. What earlier stays do not account for belongs to
 * the part that it adds, after the last mark. */
static struct mark mark_after(struct gpu_history history, const struct stay *stay)
{
    const struct record_use *use = stay->use;
    struct mark next = history.marks[history.count - 1],
                start = gpu_history_at(history, stay->from);
    double seconds = stay->to - next.time, sampled = stay->to - stay->from - use->unsampled_seconds;
    sampled = sampled > 0 ? sampled : 0;
    const struct {
        enum share amount, known;
        float figure;
        double sum;
    } told[] = {{SHARE_BUSY, SHARE_BUSY_KNOWN, use->busy, sampled * use->busy / 100},
                {SHARE_SMS, SHARE_SMS_KNOWN, use->sms, sampled * use->sms / 100},
                {SHARE_JOULES, SHARE_JOULES_KNOWN, use->joules, use->joules}};
    for (int i = 0; i < COUNT_OF(told); i++) {
        enum share amount = told[i].amount;
        double rest = told[i].sum - (next.sums[amount] - start.sums[amount]);
        next.sums[amount] += rest < 0                                   ? 0
                             : amount != SHARE_JOULES && rest > seconds ? seconds
                                                                        : rest;
        next.sums[told[i].known] += told[i].figure >= 0 ? seconds : 0;
    }
    next.sums[SHARE_USED] += seconds;
    next.time = stay->to;
    return next;
}

struct gpu_history gpu_history_of(struct arena *arena, struct stays stays)
{
    struct gpu_history history = {arena_alloc(arena, 2 * stays.count, sizeof *history.marks), 0};
    for (const struct stay *stay = stays.items; stay < stays.items + stays.count; stay++) {
        if (!stay->use)
            continue;
        if (!history.count || history.marks[history.count - 1].time < stay->from) {
            history.marks[history.count] = gpu_history_at(history, stay->from);
            history.count++;
        }
        if (history.marks[history.count - 1].time < stay->to) {
            history.marks[history.count] = mark_after(history, stay);
            history.count++;
        }
    }
    return history;
}
