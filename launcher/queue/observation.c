#include "observation.h"

#include "placement/claim_store.h"
#include "rank/ancestor.h"
#include "turns.h"
#include "util/clock.h"
#include "util/node_socket.h"
#include "watchdog.h"

#include <dirent.h>
#include <stdlib.h>

enum { IDLE_TICKS = 25 /* the CPU time that idle holders may use */ };

struct queue_gpu *observation_gpu(struct observation *observation,
                                  const struct queue_choice *choice)
{
    struct arena *arena = &observation->lasting;
    int i = 0;
    while (i < observation->count && !text_same(observation->gpus[i]->identity, choice->identity))
        i++;
    if (i == observation->count) {
        struct observed_gpu *added = arena_alloc(arena, 1, sizeof *added);
        added->seen.identity = arena_strdup(arena, choice->identity);
        added->limit = auto_limit_new();
        ARENA_PUSH(arena, observation->gpus, observation->count, &added->seen);
    }
    struct queue_gpu *gpu = observation->gpus[i];
    gpu->memory_mib = choice->memory_mib ? choice->memory_mib : gpu->memory_mib;
    gpu->is_exclusive = choice->is_exclusive;
    gpu->has_process = choice->has_process;
    return gpu;
}

static struct gpu_meter *meter_of(struct queue_gpu *seen)
{
    struct observed_gpu *gpu = observed(seen);
    if (!gpu->has_meter) {
        watchdog_renew(); /* a GPU that nobody has open takes seconds to start */
        gpu->meter = gpu_meter_open(seen->identity);
    }
    gpu->has_meter = true;
    return &gpu->meter;
}

struct holder *observation_holder_of(struct arena *arena, const struct queue_gpu *gpu, int pid)
{
    for (struct ancestor above = ancestor_start(pid);
         gpu->holder_count && ancestor_next(arena, &above);)
        for (int i = 0; i < gpu->holder_count; i++)
            if (gpu->holders[i].shown.process.pid == above.status.id.pid)
                return &gpu->holders[i];
    return NULL;
}

static void read_processes(struct arena *arena, struct queue_gpu *gpu)
{
    struct gpu_meter *meter = meter_of(gpu);
    int unlisted = gpu_meter_used_mib(meter);
    struct gpu_processes listed = gpu_meter_processes(meter);
    for (int i = 0; i < listed.count; i++) {
        struct holder *holder = observation_holder_of(arena, gpu, listed.items[i].pid);
        int mib = listed.items[i].memory_mib > 0 ? listed.items[i].memory_mib : 0;
        *(holder ? &holder->used_mib : &gpu->strangers_mib) += mib;
        unlisted -= mib;
    }
    gpu->unlisted_mib = unlisted > 0 ? unlisted : 0;
    gpu->has_process = listed.count > 0;
    gpu->is_working = gpu_meter_is_working(meter);
}

/* Of the GPU's holders and all below them. */
static long long ticks_of_holders(const struct queue_gpu *gpu)
{
    long long ticks = 0;
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        struct arena arena = {0};
        struct process_status status;
        int pid = 0;
        if (text_to_number(entry->d_name, &pid) && observation_holder_of(&arena, gpu, pid) &&
            procfs_status(&arena, pid, &status))
            ticks += status.ticks;
        arena_free(&arena);
    }
    if (processes)
        closedir(processes);
    return ticks;
}

static void read_activity(struct observed_gpu *gpu, bool is_watched)
{
    long long ticks = is_watched && !gpu->seen.is_working ? ticks_of_holders(&gpu->seen) : -1;
    if (ticks >= 0 && gpu->ticks >= 0 && llabs(ticks - gpu->ticks) <= IDLE_TICKS)
        return;
    gpu->ticks = ticks;
    gpu->seen.active_ms = clock_ms();
}

static void renew_gpu(struct observation *observation, struct queue_gpu *gpu,
                      const struct string_list *names, struct observation_needs needs)
{
    struct arena *arena = &observation->latest;
    struct claim_store *store = claim_store_of_node();
    struct shown_list shown = shown_limits_on(arena, names, gpu->identity);
    int claims_before = gpu->claims;
    *gpu = (struct queue_gpu){gpu->identity, gpu->memory_mib, gpu->is_exclusive, gpu->has_process,
                              .active_ms = gpu->active_ms};
    gpu->claims = store->count(store, gpu->identity, &gpu->free_slot);
    /* A run that has ended since the names were listed must count in all ways or in none. */
    gpu->claims = gpu->claims > shown.count ? gpu->claims : shown.count;
    for (int i = 0; i < shown.count; i++) {
        shown.items[i].process.pid = procfs_local_pid(shown.items[i].process);
        ARENA_PUSH(arena, gpu->holders, gpu->holder_count,
                   (struct holder){.shown = shown.items[i]});
    }
    turns_read(arena, gpu, names, &observation->watched);
    if (needs.processes || gpu->is_exclusive)
        read_processes(arena, gpu);
    read_activity(observed(gpu), needs.activity && gpu->claims <= claims_before);
}

/* The kernel's list may skip a name while other sockets come and go. */
static void add_skipped(struct arena *arena, struct string_list *names,
                        const struct string_list *earlier)
{
    int listed = names->count;
    for (int i = 0; i < earlier->count; i++) {
        const char *name = earlier->items[i];
        bool is_skipped = text_matches_any("terms/* turn/*", name);
        for (int j = 0; is_skipped && j < listed; j++)
            is_skipped = strcmp(names->items[j], name) != 0;
        if (is_skipped && node_socket_is_held(name))
            string_list_add(arena, names, arena_strdup(arena, name));
    }
}

void observation_renew(struct observation *observation, struct observation_needs needs)
{
    struct arena arena = {0};
    struct string_list names = node_socket_list(&arena);
    add_skipped(&arena, &names, &observation->names);
    arena_free(&observation->latest);
    observation->latest = arena;
    observation->names = names;
    observation->watched = (struct string_list){0};
    for (int i = 0; i < observation->count; i++)
        renew_gpu(observation, observation->gpus[i], &observation->names, needs);
}

void observation_watch_claims(struct observation *observation, const struct queue_gpu *gpu)
{
    struct arena *arena = &observation->latest;
    const char *prefix = arena_printf(arena, "%s/", gpu->identity);
    struct string_list slots = node_socket_filter(arena, &observation->names, prefix);
    for (int i = 0; i < slots.count; i++)
        string_list_add(arena, &observation->watched,
                        arena_printf(arena, "%s%s", prefix, slots.items[i]));
}

bool observation_is_outdated(const struct observation *observation)
{
    for (int i = 0; i < observation->watched.count; i++)
        if (!node_socket_is_held(observation->watched.items[i]))
            return true;
    return false;
}

bool observation_finds_process(struct queue_gpu *gpu, int pid)
{
    struct arena arena = {0};
    struct gpu_processes listed = gpu_meter_processes(meter_of(gpu));
    bool is_found = false;
    for (int i = 0; !is_found && i < listed.count; i++)
        is_found = ancestor_leads_to(&arena, listed.items[i].pid, pid);
    arena_free(&arena);
    return is_found;
}
