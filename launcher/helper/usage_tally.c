#include "usage_tally.h"

static double overlap(double from, double to, double other_from, double other_to)
{
    double length = (to < other_to ? to : other_to) - (from > other_from ? from : other_from);
    return length > 0 ? length : 0;
}

static void add_to_mean(struct mean *mean, double value, double ms)
{
    if (value >= 0) {
        mean->sum += value * ms;
        mean->ms += ms;
    }
}

double mean_value(struct mean mean)
{
    return mean.ms > 0 ? mean.sum / mean.ms : NOT_MEASURED;
}

struct usage_tally usage_tally_new(long long now_ms)
{
    enum { FIRST_BIN_MS = 100 };
    return (struct usage_tally){.from_ms = now_ms,
                                .to_ms = now_ms,
                                .bin_ms = FIRST_BIN_MS,
                                .peak_mib = NOT_MEASURED,
                                .processes = NOT_MEASURED};
}

static void widen_bins(struct usage_tally *tally)
{
    for (int i = 0; i < TALLY_BINS; i++) {
        struct mean bin = tally->bins[i];
        tally->bins[i] = (struct mean){0};
        tally->bins[i / 2].sum += bin.sum;
        tally->bins[i / 2].ms += bin.ms;
    }
    tally->bin_ms *= 2;
}

void usage_tally_activity(struct usage_tally *tally, struct activity activity)
{
    double from = (double)(activity.from_ms - tally->from_ms),
           to = (double)(activity.to_ms - tally->from_ms);
    while (to > tally->bin_ms * TALLY_BINS)
        widen_bins(tally);
    for (int i = 0; i < TALLY_BINS; i++)
        add_to_mean(&tally->bins[i], activity.busy,
                    overlap(from, to, i * tally->bin_ms, (i + 1) * tally->bin_ms));
    add_to_mean(&tally->busy, activity.busy, overlap(from, to, 0, to));
    add_to_mean(&tally->sms, activity.sms, overlap(from, to, 0, to));
    tally->to_ms = activity.to_ms;
    tally->samples += tally->samples < TALLY_MOST_SPANS;
}

void usage_tally_energy(struct usage_tally *tally, struct energy energy)
{
    tally->lost_energy |= energy.joules < 0;
    add_to_mean(&tally->watts, energy.joules * 1000 / (double)(energy.to_ms - energy.from_ms),
                overlap((double)energy.from_ms, (double)energy.to_ms, (double)tally->from_ms,
                        (double)energy.to_ms));
}

void usage_tally_processes(struct usage_tally *tally, struct gpu_processes processes, int pid)
{
    tally->processes = processes.count > tally->processes ? processes.count : tally->processes;
    for (int i = 0; i < processes.count; i++)
        if (processes.items[i].pid == pid && processes.items[i].memory_mib > tally->peak_mib)
            tally->peak_mib = processes.items[i].memory_mib;
}

int usage_tally_timeline(const struct usage_tally *tally, int most, double *percents)
{
    int count = tally->samples < most ? tally->samples : most;
    double length = (double)(tally->to_ms - tally->from_ms);
    for (int span = 0; span < count; span++) {
        struct mean mean = {0};
        for (int i = 0; i < TALLY_BINS; i++)
            add_to_mean(&mean, mean_value(tally->bins[i]),
                        overlap(length * span / count, length * (span + 1) / count,
                                i * tally->bin_ms, (i + 1) * tally->bin_ms));
        percents[span] = mean_value(mean);
    }
    return count;
}
