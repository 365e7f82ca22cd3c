#include "sizing.h"

#include "util/clock.h"

#include <sched.h>
#include <unistd.h>

enum {
    LEAST_CONTEXT_MIB = 200,
    READING_MS_PER_GPU = 60, /* each takes 2 ms to read */
    MOST_CPUS = 8192,
    FULL_PERCENT = 90
};

/* In a container NVML may give the host's process ids. The runs are then taken to use alike what
 * has come into the GPU's memory since it had none. */
static void guess_use(struct observation *observation, struct queue_gpu *gpu)
{
    int runs = 0, others_mib = gpu->strangers_mib + gpu->unlisted_mib;
    for (int i = 0; i < gpu->holder_count; i++) {
        runs += gpu->holders[i].is_own && !gpu->holders[i].is_booking;
        observation->knows_process_ids |= gpu->holders[i].used_mib > 0;
    }
    if (!runs || others_mib < observed(gpu)->others_mib)
        observed(gpu)->others_mib = others_mib;
    int grown = others_mib - observed(gpu)->others_mib;
    if (observation->knows_process_ids || grown < LEAST_CONTEXT_MIB)
        return;
    for (int i = 0; i < gpu->holder_count; i++)
        if (gpu->holders[i].is_own && !gpu->holders[i].is_booking)
            gpu->holders[i].used_mib = grown / runs;
    int listed = grown < gpu->strangers_mib ? grown : gpu->strangers_mib;
    gpu->strangers_mib -= listed;
    gpu->unlisted_mib -= grown - listed;
}

static void size_memory(const struct callers *callers, struct queue_gpu *gpu)
{
    bool is_at_work = auto_limit_sees_one_run_work(&observed(gpu)->limit);
    for (struct holder *holder = gpu->holders; holder < gpu->holders + gpu->holder_count;
         holder++) {
        struct queue_caller *run = holder->caller;
        struct memory_reading reading = {holder->used_mib, gpu->memory_mib, is_at_work};
        if (run && run->request->limits.mib_is_auto)
            auto_memory_note(&run->ensemble->memory, &run->memory, reading, clock_ms());
    }
    for (struct holder *holder = gpu->holders; holder < gpu->holders + gpu->holder_count;
         holder++) {
        holder->mib_is_auto = holder->caller && holder->caller->request->limits.mib_is_auto;
        if (holder->mib_is_auto)
            holder->shown.mib = auto_memory_promise(&holder->caller->ensemble->memory);
    }
    for (const struct queue_caller *caller = TAILQ_FIRST(&callers->allocating); caller;
         caller = TAILQ_NEXT(caller, link))
        gpu->is_out_of_memory |= *caller->group.gpus == gpu;
}

/* Counts the CPUs that the runs may use, and judges them by the runs' own time since the last call.
 */
static struct work_reading read_cpus(const struct callers *callers, long long elapsed_ms)
{
    struct arena arena = {0};
    size_t size = CPU_ALLOC_SIZE(MOST_CPUS);
    cpu_set_t *all = arena_alloc(&arena, 1, size), *own = arena_alloc(&arena, 1, size);
    long long ticks = 0;
    for (struct queue_caller *run = TAILQ_FIRST(&callers->placed); run;
         run = TAILQ_NEXT(run, link)) {
        struct process_status status;
        if (!procfs_status(&arena, run->pid, &status) ||
            sched_getaffinity(run->pid, size, own) != 0)
            continue;
        CPU_OR_S(size, all, all, own);
        ticks += run->ticks_plus_1 ? status.ticks + 1 - run->ticks_plus_1 : 0;
        run->ticks_plus_1 = status.ticks + 1;
    }
    int cpus = CPU_COUNT_S(size, all);
    struct work_reading reading = {.cpus = cpus,
                                   .cpus_are_full = ticks && 100LL * 1000 * ticks >=
                                                                 FULL_PERCENT * elapsed_ms *
                                                                     sysconf(_SC_CLK_TCK) * cpus};
    arena_free(&arena);
    return reading;
}

long long sizing_next_reading_ms(const struct observation *observation)
{
    int pause_ms = READING_MS_PER_GPU * observation->count;
    return observation->work_ms +
           (pause_ms > AUTO_LIMIT_READING_MS ? pause_ms : AUTO_LIMIT_READING_MS);
}

static void read_work(const struct callers *callers, struct observation *observation)
{
    long long elapsed_ms = clock_ms() - observation->work_ms;
    if (clock_ms() < sizing_next_reading_ms(observation))
        return;
    observation->work_ms += elapsed_ms;
    struct work_reading of_cpus = read_cpus(callers, elapsed_ms);
    for (int i = 0; i < observation->count; i++) {
        struct observed_gpu *gpu = observed(observation->gpus[i]);
        struct work_reading reading = {.cpus = of_cpus.cpus / observation->count,
                                       .has_mps = true,
                                       .cpus_are_full = of_cpus.cpus_are_full};
        struct activity activity;
        for (const struct holder *holder = gpu->seen.holders;
             holder < gpu->seen.holders + gpu->seen.holder_count; holder++) {
            reading.runs += holder->is_own;
            reading.has_mps &= !holder->caller || holder->caller->request->limits.has_mps;
        }
        if (!gpu_meter_work(&gpu->meter, &reading.rate, &activity))
            continue;
        reading.busy = activity.busy;
        reading.sms = activity.sms;
        auto_limit_step(&gpu->limit, reading, clock_ms());
    }
}

void sizing_update(const struct callers *callers, struct observation *observation)
{
    if (!callers->auto_count)
        return;
    read_work(callers, observation);
    for (int i = 0; i < observation->count; i++) {
        struct queue_gpu *gpu = observation->gpus[i];
        gpu->auto_cap = observed(gpu)->limit.limit;
        guess_use(observation, gpu);
        size_memory(callers, gpu);
    }
}

static const struct holder *runner_of(const struct queue_caller *task, const struct queue_gpu *gpu)
{
    for (const struct holder *holder = gpu->holders; holder < gpu->holders + gpu->holder_count;
         holder++)
        if (holder->caller && holder->caller->request->self == task->request->runner)
            return holder;
    return NULL;
}

static void judge_on(struct arena *arena, const struct callers *callers,
                     const struct queue_gpu *gpu)
{
    struct allocation **waiting = NULL;
    int count = 0;
    for (struct queue_caller *caller = TAILQ_FIRST(&callers->allocating); caller;
         caller = TAILQ_NEXT(caller, link)) {
        if (*caller->group.gpus != gpu || caller->allocation.outcome != ALLOCATION_WAITS)
            continue;
        const struct holder *holder = caller->allocation.holder =
            observation_holder_of(arena, gpu, caller->pid);
        caller->allocation.runner = runner_of(caller, gpu);
        caller->answer.wanted_mib = auto_memory_with_margin((long long)caller->allocation.mib +
                                                            (holder ? holder->used_mib : 0));
        ARENA_PUSH(arena, waiting, count, &caller->allocation);
    }
    if (count)
        auto_memory_judge(waiting, count, gpu, clock_ms());
}

void sizing_judge_allocations(const struct callers *callers, struct observation *observation)
{
    for (int i = 0; i < observation->count; i++)
        judge_on(&observation->latest, callers, observation->gpus[i]);
    for (struct queue_caller *caller = TAILQ_FIRST(&callers->allocating); caller;
         caller = TAILQ_NEXT(caller, link)) {
        if (caller->allocation.outcome == ALLOCATION_WAITS || caller->answer.is_granted)
            continue;
        caller->answer.is_granted = true;
        caller->answer.is_last_try = caller->allocation.outcome == ALLOCATION_FAILS;
        callers_wake(caller);
    }
}
