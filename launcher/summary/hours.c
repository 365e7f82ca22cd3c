#include "hours.h"

enum { SECONDS_AN_HOUR = 3600, JOULES_A_KWH = 3600000 };

/* A GPU that nobody used was not busy. */
static double percent_of(const double *sums, enum seconds_kind amount, enum seconds_kind known)
{
    bool is_idle = sums[SECONDS_USED] <= 0 && sums[SECONDS_UNUSED] > 0;
    return sums[known] > 0 || is_idle ? 100 * sums[amount] / (sums[known] + sums[SECONDS_UNUSED])
                                      : -1;
}

struct usage_figures hours_of(struct record_list ranks)
{
    double sums[SECONDS_KINDS] = {0};
    int peak_mib = -1;
    bool is_known = false;
    for (size_t i = 0; i < ranks.count; i++) {
        const struct record_end *end = record_end_of(ranks.items[i]);
        if (!end)
            continue;
        is_known = true;
        for (enum seconds_kind kind = 0; kind < SECONDS_KINDS; kind++)
            sums[kind] += end->gpu_seconds[kind];
        for (int j = 0; j < end->use_count; j++)
            peak_mib = end->uses[j].peak_mib > peak_mib ? end->uses[j].peak_mib : peak_mib;
    }
    if (!is_known)
        return (struct usage_figures){{-1, -1, -1, -1, -1, -1, -1}};
    double idle_seconds = sums[SECONDS_BUSY_KNOWN] - sums[SECONDS_BUSY] + sums[SECONDS_UNUSED];
    return (struct usage_figures){
        {[FIGURE_GPU_HOURS] = (sums[SECONDS_USED] + sums[SECONDS_UNUSED]) / SECONDS_AN_HOUR,
         [FIGURE_UNUSED_HOURS] = sums[SECONDS_UNUSED] / SECONDS_AN_HOUR,
         [FIGURE_BUSY] = percent_of(sums, SECONDS_BUSY, SECONDS_BUSY_KNOWN),
         [FIGURE_SMS] = percent_of(sums, SECONDS_SMS, SECONDS_SMS_KNOWN),
         [FIGURE_ENERGY] = sums[SECONDS_WATTS_KNOWN] > 0 ? sums[WATT_SECONDS] / JOULES_A_KWH : -1,
         [FIGURE_PEAK] = peak_mib,
         [FIGURE_IDLE_HOURS] = idle_seconds > 0 ? idle_seconds / SECONDS_AN_HOUR : 0}};
}
