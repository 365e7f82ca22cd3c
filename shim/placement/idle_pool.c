#include "idle_pool.h"

#include "gpu/nvml.h"
#include "rank/ancestor.h"
#include "util/clock.h"
#include "util/node_socket.h"
#include "util/text.h"

#include <dirent.h>

enum {
    LOOK_MS = 500,
    IDLE_MS = 5000,
    IDLE_TICKS = 25, /* the CPU time that idle workers may use in that long */
};

/* Adds the siblings on the GPU. False if anybody else holds it. */
static bool add_idle_siblings(struct arena *arena, const struct place_request *request,
                              const struct string_list *names, const struct gpu *gpu, int parent,
                              struct number_set *siblings)
{
    struct gpu_load load = places_measure(arena, request, names, gpu);
    struct number_set slots = {0};
    for (const struct shown_limits *holder = load.holders;
         holder < load.holders + load.holder_count; holder++) {
        int pid = procfs_local_pid(holder->process);
        if (holder->family != request->family || pid == parent)
            continue;
        number_set_add(arena, &slots, holder->slot);
        number_set_add(arena, siblings, pid);
    }
    number_set_sort(&slots);
    return slots.count && slots.count == load.runs;
}

/* Of these processes and all below them. */
static long long ticks_of(const struct number_set *roots)
{
    long long ticks = 0;
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        struct arena arena = {0};
        int pid = 0;
        long long own = 0;
        for (struct ancestor at = ancestor_start(text_to_number(entry->d_name, &pid) ? pid : 0);
             ancestor_next(&arena, &at);) {
            own = at.status.id.pid == pid ? at.status.ticks : own;
            if (number_set_contains(roots, at.status.id.pid)) {
                ticks += own;
                break;
            }
        }
        arena_free(&arena);
    }
    if (processes)
        closedir(processes);
    return ticks;
}

bool idle_pool_blocks(struct idle_watch *watch, const struct search *search, int parent)
{
    if (!search->request.family || clock_ms() < watch->next_ms)
        return false;
    watch->next_ms = clock_ms() + LOOK_MS;
    struct arena arena = {0};
    struct number_set siblings = {0};
    struct gpu_group group =
        search->request.node->groups.items[search->choice.candidates[watch->gpu].group];
    bool is_idle = true, has_waited = watch->since_ms && clock_ms() - watch->since_ms >= IDLE_MS;
    for (int i = 0; i < group.count; i++)
        is_idle &= !nvml_is_working(group.gpus[i]);
    struct string_list names = is_idle ? node_socket_list(&arena) : (struct string_list){0};
    for (int i = 0; is_idle && i < group.count; i++)
        is_idle =
            add_idle_siblings(&arena, &search->request, &names, group.gpus[i], parent, &siblings);
    number_set_sort(&siblings);
    long long ticks =
        is_idle && (!watch->since_ms || has_waited) ? ticks_of(&siblings) : watch->ticks;
    arena_free(&arena);

    if (is_idle && !watch->since_ms)
        *watch = (struct idle_watch){watch->next_ms, clock_ms(), ticks, watch->gpu};
    else if (!is_idle || ticks < watch->ticks || ticks - watch->ticks > IDLE_TICKS)
        *watch =
            (struct idle_watch){watch->next_ms, .gpu = (watch->gpu + 1) % search->choice.count};
    return has_waited && watch->since_ms;
}
