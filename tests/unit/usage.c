/* The last line of a long job, which no launch test can wait for. */
#include "unit.h"

#include "common/figures.h"
#include "helper/usage_tally.h"

enum { START_MS = 5000, READINGS = 4000 };

/* From 40 s to about three weeks. */
UNIT_EACH(a_timeline_keeps_its_shape_however_long_the_job, 7)
{
    static const double quarters[] = {0, 90, 30, 60};
    long long step_ms = 10;
    for (int i = 0; i < _i; i++)
        step_ms *= 6;
    struct usage_tally tally = usage_tally_new(START_MS);
    for (int i = 0; i < READINGS; i++)
        usage_tally_activity(&tally,
                             (struct activity){START_MS + i * step_ms, START_MS + (i + 1) * step_ms,
                                               quarters[i * 4 / READINGS], NOT_MEASURED});

    double percents[TALLY_MOST_SPANS], sum = 0;
    ck_assert_int_eq(usage_tally_timeline(&tally, TALLY_MOST_SPANS, percents), TALLY_MOST_SPANS);
    for (int span = 0; span < TALLY_MOST_SPANS; span++) {
        /* A bin that straddles a change blurs the two spans beside it. */
        bool is_at_a_change = span % 8 == 0 || span % 8 == 7;
        ck_assert_double_eq_tol(percents[span], quarters[span / 8], is_at_a_change ? 6 : 1e-6);
        sum += percents[span];
    }
    ck_assert_double_eq_tol(sum / TALLY_MOST_SPANS, 45, 0.1);
    ck_assert_double_eq_tol(mean_value(tally.busy), 45, 1e-6);
    ck_assert_double_eq(mean_value(tally.sms), NOT_MEASURED);
}

UNIT(a_duration_has_its_two_largest_units)
{
    ck_assert_str_eq(figure_duration(arena, 2.34), "2.3 s");
    ck_assert_str_eq(figure_duration(arena, 59.6), "1 min 0 s");
    ck_assert_str_eq(figure_duration(arena, 754), "12 min 34 s");
    ck_assert_str_eq(figure_duration(arena, 3599.5), "1 h 0 min");
    ck_assert_str_eq(figure_duration(arena, 50 * 3600 + 7 * 60), "50 h 7 min");
}
