#include "places.h"

#include "gpu/nvml.h"
#include "placement.h"
#include "rank/ancestor.h"
#include "util/node_socket.h"
#include "util/text.h"

#include <stdio.h>
#include <unistd.h>

/* The slot, both limits, the family, and the process's namespace and id. */
#define LIMITS "%d-%d-%d-%x-%x-%d"

static const char *limits_prefix(struct arena *arena, const struct gpu *gpu)
{
    return arena_printf(arena, SOCKET_LIMITS, text_hash(gpu_identity(gpu)));
}

static void read_limits(struct arena *arena, const struct string_list *names, struct gpu_load *load)
{
    struct string_list listed = node_socket_filter(arena, names, limits_prefix(arena, load->gpu));
    for (int i = 0; i < listed.count; i++) {
        struct shown_limits shown = {0};
        /* NOLINTNEXTLINE(cert-err34-c): a number that is out of range only misleads the count */
        if (sscanf(listed.items[i], LIMITS, &shown.slot, &shown.limits.cap, &shown.limits.mib,
                   &shown.family, (unsigned *)&shown.process.pid_namespace,
                   &shown.process.pid) == 6)
            ARENA_PUSH(arena, load->holders, load->holder_count, shown);
    }
}

/* The first of the holders that has this slot, or their count. */
static int first_in_slot(const struct gpu_load *load, int slot)
{
    int first = 0;
    while (first < load->holder_count && load->holders[first].slot != slot)
        first++;
    return first;
}

/* The first holder of the slot that the process, or its nearest ancestor, has; or their count. */
static int holder_of(struct arena *arena, const struct gpu_load *load, int pid)
{
    for (struct ancestor ancestor = ancestor_start(pid); ancestor_next(arena, &ancestor);)
        for (int i = 0; i < load->holder_count; i++)
            if (procfs_local_pid(load->holders[i].process) == ancestor.status.id.pid)
                return first_in_slot(load, load->holders[i].slot);
    return load->holder_count;
}

/* Each run counts with its promise or with what it uses, whichever is more. */
static void measure_memory(struct arena *arena, struct gpu_load *load)
{
    struct memory_use use = nvml_memory_use(arena, load->gpu);
    long long *taken = arena_alloc(arena, load->holder_count + 1, sizeof *taken),
              spare = (long long)(load->gpu->memory >> 20) - use.unlisted_mib;
    for (int i = 0; i < use.count; i++)
        taken[holder_of(arena, load, use.processes[i].pid)] += use.processes[i].mib;
    spare -= taken[load->holder_count];
    load->most_mib = spare > 0 ? (int)spare : 0;
    for (const struct shown_limits *holder = load->holders;
         holder < load->holders + load->holder_count; holder++) {
        long long *slot = &taken[first_in_slot(load, holder->slot)];
        *slot = holder->limits.mib > *slot ? holder->limits.mib : *slot;
    }
    for (int i = 0; i < load->holder_count; i++)
        spare -= load->holders[i].slot == load->own_slot ? 0 : taken[i];
    load->spare_mib = spare > 0 ? (int)spare : 0;
}

static struct gpu_load measure(struct arena *arena, const struct place_request *request,
                               const struct string_list *names, const struct gpu *gpu, int own_slot)
{
    struct claim_store *store = claim_store_of_node();
    struct gpu_load load = {gpu, .own_slot = own_slot};
    read_limits(arena, names, &load);
    for (const struct shown_limits *holder = load.holders;
         holder < load.holders + load.holder_count; holder++) {
        if (holder->process.pid == request->ancestor.pid &&
            holder->process.pid_namespace == request->ancestor.pid_namespace) {
            load.own_slot = holder->slot;
            load.own_mib = holder->limits.mib > load.own_mib ? holder->limits.mib : load.own_mib;
        }
    }
    load.runs =
        store->count(store, gpu_identity(gpu), &load.free_slot) - (load.own_slot != UNKNOWN);
    for (int i = 0; i < load.holder_count; i++) {
        const struct shown_limits *holder = &load.holders[i];
        /* A successor may outlive the ancestor that has the claim. */
        load.runs += first_in_slot(&load, holder->slot) == i &&
                     !claim_store_is_held(gpu_identity(gpu), holder->slot);
        if (holder->slot != load.own_slot && holder->limits.cap &&
            (!load.cap || holder->limits.cap < load.cap))
            load.cap = holder->limits.cap;
    }
    /* All go for the lowest free slot, so that winning it proves the count was fresh. */
    while (first_in_slot(&load, load.free_slot) < load.holder_count) {
        do
            load.free_slot++;
        while (claim_store_is_held(gpu_identity(gpu), load.free_slot));
    }
    if (request->limits.mib)
        measure_memory(arena, &load);
    return load;
}

struct gpu_load places_measure(struct arena *arena, const struct place_request *request,
                               const struct string_list *names, const struct gpu *gpu)
{
    return measure(arena, request, names, gpu,
                   text_same(request->ancestor_gpu, gpu_identity(gpu)) ? request->ancestor_slot
                                                                       : UNKNOWN);
}

int places_cap(const struct place_request *request, const struct gpu *gpu)
{
    return gpu->compute_mode == COMPUTE_EXCLUSIVE && !placement_has_mps(request->node)
               ? 1
               : request->limits.cap;
}

bool places_has_slot(const struct gpu_load *load, int cap)
{
    return (!cap || load->runs < cap) && (!load->cap || load->runs < load->cap);
}

/* A GPU whose memory is not known takes one such run at a time. */
bool places_has_memory(const struct place_request *request, const struct gpu_load *load)
{
    return request->limits.mib <= load->own_mib ||
           (load->gpu->memory ? request->limits.mib <= load->spare_mib : !load->runs);
}

static bool has_room_in_new_slot(const struct place_request *request, const struct gpu_load *load)
{
    return (request->passes_cap || places_has_slot(load, places_cap(request, load->gpu))) &&
           places_has_memory(request, load);
}

bool places_has_room(const struct place_request *request, const struct gpu_load *load)
{
    return load->own_slot == UNKNOWN ? has_room_in_new_slot(request, load)
                                     : places_has_memory(request, load);
}

static enum slot_result show_limits(struct arena *arena, const struct place_request *request,
                                    const struct gpu *gpu, int slot)
{
    /* `run` may have shown the very same for this process. */
    return claim_store_hold(arena_printf(arena, "%s" LIMITS, limits_prefix(arena, gpu), slot,
                                         request->limits.cap, request->limits.mib, request->family,
                                         procfs_namespace(), getpid())) == SLOT_FAILED
               ? SLOT_FAILED
               : SLOT_TAKEN_NOW;
}

/* A successor may have outlived the ancestor whose claim this slot was. */
static bool has_successor_in_own_slot(const struct gpu_load *load)
{
    for (int i = 0; i < load->holder_count; i++)
        if (load->holders[i].slot == load->own_slot &&
            (load->holders[i].process.pid != getpid() ||
             load->holders[i].process.pid_namespace != procfs_namespace()))
            return true;
    return false;
}

enum slot_result places_take(struct arena *arena, const struct place_request *request,
                             struct gpu_load *loads, int count, struct string_list *names)
{
    struct claim_store *store = claim_store_of_node();
    enum slot_result result = SLOT_TAKEN_NOW;
    for (struct gpu_load *load = loads; result == SLOT_TAKEN_NOW && load < loads + count; load++) {
        if (load->own_slot == UNKNOWN)
            result = store->take(store, gpu_identity(load->gpu), load->free_slot);
        if (result == SLOT_TAKEN_NOW)
            result = show_limits(arena, request, load->gpu,
                                 load->own_slot == UNKNOWN ? load->free_slot : load->own_slot);
    }
    /* Of two that race for the last place, at least one sees the other here. */
    *names = node_socket_list(arena);
    for (struct gpu_load *load = loads; result == SLOT_TAKEN_NOW && load < loads + count; load++) {
        bool is_new = load->own_slot == UNKNOWN;
        *load =
            measure(arena, request, names, load->gpu, is_new ? load->free_slot : load->own_slot);
        if (!(is_new ? has_room_in_new_slot(request, load) && !has_successor_in_own_slot(load)
                     : places_has_memory(request, load)))
            result = SLOT_IN_USE;
    }
    return result;
}
