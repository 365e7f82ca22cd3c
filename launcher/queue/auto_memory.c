#include "auto_memory.h"

#include <limits.h>
#include <stdlib.h>

enum {
    STEADY_MS = 5000,
    STEADY_PART = 20, /* growth by less than one in so many is none */
    /* A small run leaves most of the GPU idle while it is alone, and has much room to grow. */
    SMALL_PART = 20,
    SMALL_STEADY_MS = 1000
};

void auto_memory_note(struct ensemble_memory *ensemble, struct run_memory *run,
                      struct memory_reading reading, long long now_ms)
{
    int used_mib = reading.used_mib;
    bool is_small_at_work = reading.is_at_work && used_mib <= reading.gpu_mib / SMALL_PART;
    ensemble->peak_mib = used_mib > ensemble->peak_mib ? used_mib : ensemble->peak_mib;
    if (used_mib - run->steady_mib > run->steady_mib / STEADY_PART)
        *run = (struct run_memory){used_mib, now_ms};
    ensemble->is_known |= run->steady_mib && now_ms - run->since_ms >=
                                                 (is_small_at_work ? SMALL_STEADY_MS : STEADY_MS);
}

void auto_memory_note_end(struct ensemble_memory *ensemble, const struct run_memory *run)
{
    ensemble->is_known |= run->steady_mib > 0;
}

int auto_memory_with_margin(long long mib)
{
    mib += mib / RULES_MARGIN_PART;
    return mib < INT_MAX ? (int)mib : INT_MAX;
}

int auto_memory_promise(const struct ensemble_memory *ensemble)
{
    return ensemble->is_known ? auto_memory_with_margin(ensemble->peak_mib) : 0;
}

static int oldest_first(const void *a, const void *b)
{
    long long order =
        (*(struct allocation *const *)a)->run_ms - (*(struct allocation *const *)b)->run_ms;
    return (order > 0) - (order < 0);
}

/* A pool's idle workers never end while one of them waits. */
static bool some_run_will_end(struct allocation **waiting, int count, const struct queue_gpu *gpu,
                              long long now_ms)
{
    for (const struct holder *holder = gpu->holders; holder < gpu->holders + gpu->holder_count;
         holder++) {
        bool will_end = holder->is_own && holder->used_mib &&
                        !(holder->shown.pool && now_ms - gpu->active_ms >= RULES_IDLE_MS);
        for (int i = 0; i < count; i++)
            will_end &= waiting[i]->holder != holder && waiting[i]->runner != holder;
        if (will_end)
            return true;
    }
    return false;
}

void auto_memory_judge(struct allocation **waiting, int count, const struct queue_gpu *gpu,
                       long long now_ms)
{
    long long free_mib = (long long)gpu->memory_mib - gpu->strangers_mib - gpu->unlisted_mib;
    for (int i = 0; i < gpu->holder_count; i++)
        free_mib -= gpu->holders[i].used_mib;
    qsort(waiting, count, sizeof(struct allocation *), oldest_first);
    bool all_wait = true;
    for (int i = 0; i < count; i++) {
        struct allocation *next = waiting[i];
        int own_mib = next->holder ? next->holder->used_mib : 0;
        bool has_grown = next->lowest_free_mib == LLONG_MAX ? !next->is_repeat
                                                            : free_mib > next->lowest_free_mib;
        next->outcome = next->mib > gpu->memory_mib - own_mib ? ALLOCATION_FAILS
                        : has_grown && free_mib >= next->mib  ? ALLOCATION_RETRIES
                                                              : ALLOCATION_WAITS;
        free_mib -= next->outcome == ALLOCATION_RETRIES ? next->mib : 0;
        next->lowest_free_mib = free_mib < next->lowest_free_mib ? free_mib : next->lowest_free_mib;
        all_wait &= next->outcome == ALLOCATION_WAITS;
    }
    if (all_wait && !some_run_will_end(waiting, count, gpu, now_ms))
        waiting[count - 1]->outcome = ALLOCATION_FAILS;
}
