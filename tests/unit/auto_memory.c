/* When `gpu-memory = auto` believes a first run's size. */
#include "unit.h"

#include "queue/auto_memory.h"

static const struct {
    struct memory_reading reading;
    int known_ms;
} firsts[] = {
    {{4000, 80000, true}, 1000},
    {{4001, 80000, true}, 5000},
    {{4000, 80000, false}, 5000},
    {{4000, 0, true}, 5000},
};

UNIT_EACH(only_a_small_run_at_work_tells_its_size_early, COUNT_OF(firsts))
{
    struct ensemble_memory ensemble = {0};
    struct run_memory run = {0};
    int now_ms = -250;
    while (!auto_memory_promise(&ensemble) && now_ms < 10000)
        auto_memory_note(&ensemble, &run, firsts[_i].reading, now_ms += 250);
    ck_assert_int_eq(now_ms, firsts[_i].known_ms);
}

UNIT(a_run_that_still_grows_tells_no_size)
{
    struct ensemble_memory ensemble = {0};
    struct run_memory run = {0};
    for (int now_ms = 0, mib = 100; mib < 4000; now_ms += 250, mib += mib / 25)
        auto_memory_note(&ensemble, &run, (struct memory_reading){mib, 80000, true}, now_ms);
    ck_assert_int_eq(auto_memory_promise(&ensemble), 0);
}
