#include "hours.h"

enum { SECONDS_AN_HOUR = 3600, JOULES_A_KWH = 3600000 };

/* A GPU that nobody used was not busy. */
static double percent_of(const double *sums, enum share amount, enum share known)
{
    bool is_idle = sums[SHARE_USED] <= 0 && sums[SHARE_UNUSED] > 0;
    return sums[known] > 0 || is_idle ? 100 * sums[amount] / (sums[known] + sums[SHARE_UNUSED])
                                      : -1;
}

struct usage_figures hours_of(struct record_list ranks)
{
    double sums[SHARE_COUNT] = {0};
    int peak_mib = -1;
    bool is_known = false;
    for (size_t i = 0; i < ranks.count; i++) {
        const struct record_end *end = record_end_of(ranks.items[i]);
        if (!end)
            continue;
        is_known = true;
        for (enum share share = 0; share < SHARE_COUNT; share++)
            sums[share] += end->shares[share];
        for (int j = 0; j < end->use_count; j++)
            peak_mib = end->uses[j].peak_mib > peak_mib ? end->uses[j].peak_mib : peak_mib;
    }
    if (!is_known)
        return (struct usage_figures){{-1, -1, -1, -1, -1, -1, -1}};
    double idle_seconds = sums[SHARE_BUSY_KNOWN] - sums[SHARE_BUSY] + sums[SHARE_UNUSED];
    return (struct usage_figures){
        {[FIGURE_GPU_HOURS] = (sums[SHARE_USED] + sums[SHARE_UNUSED]) / SECONDS_AN_HOUR,
         [FIGURE_UNUSED_HOURS] = sums[SHARE_UNUSED] / SECONDS_AN_HOUR,
         [FIGURE_BUSY] = percent_of(sums, SHARE_BUSY, SHARE_BUSY_KNOWN),
         [FIGURE_SMS] = percent_of(sums, SHARE_SMS, SHARE_SMS_KNOWN),
         [FIGURE_ENERGY] = sums[SHARE_JOULES_KNOWN] > 0 ? sums[SHARE_JOULES] / JOULES_A_KWH : -1,
         [FIGURE_PEAK] = peak_mib,
         [FIGURE_IDLE_HOURS] = idle_seconds > 0 ? idle_seconds / SECONDS_AN_HOUR : 0}};
}
