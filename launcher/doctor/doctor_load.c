#include "doctor_load.h"

#include "common/memory_claim_store.h"
#include "core/affinity.h"
#include "mps/daemon.h"
#include "placement/placement.h"
#include "rank/job.h"
#include "util/clock.h"
#include "util/node_socket.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 3000,
    PATIENCE_FOR_UNCOUNTED_MS = 1000,
    PAUSE_MS = 5,
    MOST_GPUS = 16,
    IDENTITY_SIZE = 64,
    CPU_SETS = 8
};

/* What one rank would get. */
struct allotment {
    char gpus[MOST_GPUS][IDENTITY_SIZE];
    int gpu_count;
    cpu_set_t cpus[CPU_SETS];
};

struct allotments {
    struct allotment *items;
    int count;
};

static struct allotment own_allotment(struct doctor *doctor)
{
    const struct node *node = &doctor->node;
    struct diagnostics repeated = {0}; /* the check of locality says these */
    struct allotment own = {0};
    struct number_set cpus = affinity_get(doctor->arena);
    struct placement placement = {0};
    if (node->groups.visible_list && node->config.settings.of[KEY_ENABLE].word == ENABLE_YES)
        placement = placement_decide(doctor->arena, node, &doctor->rank, &cpus,
                                     memory_claim_store_new(doctor->arena), (struct held_claim){0},
                                     &repeated);
    diagnostics_free(&repeated);
    /* Real claims would even out, and these are made on an empty node. */
    if (placement.group.count && policy_needs_claim(placement.choice.policy) &&
        doctor->rank.local > 0)
        placement.group = node->groups.items[doctor->rank.local % node->groups.count];
    for (; own.gpu_count < placement.group.count && own.gpu_count < MOST_GPUS; own.gpu_count++)
        snprintf(own.gpus[own.gpu_count], IDENTITY_SIZE, "%s",
                 gpu_identity(placement.group.gpus[own.gpu_count]));
    cpus = placement.binding.cpus.count ? placement.binding.cpus : cpus;
    for (int i = 0; i < cpus.count; i++)
        CPU_SET_S(cpus.items[i], sizeof own.cpus, own.cpus);
    return own;
}

static void tell_first_rank(const char *name, const struct allotment *own)
{
    int connection = node_socket_new(SOCK_DGRAM);
    for (long long deadline = clock_ms() + PATIENCE_MS;
         !node_socket_connect(connection, name) || send(connection, own, sizeof *own, 0) < 0;)
        if (!clock_pause(PAUSE_MS, deadline))
            break;
    close(connection);
}

static void hear_other_ranks(struct doctor *doctor, const char *name, struct allotments *all)
{
    int expected = doctor->rank.local_size, listener = node_socket_bind(name, SOCK_DGRAM);
    long long deadline =
        clock_ms() + (expected == UNKNOWN ? PATIENCE_FOR_UNCOUNTED_MS : PATIENCE_MS);
    while (listener >= 0 && all->count != expected && clock_await(listener, deadline)) {
        struct allotment heard;
        if (recv(listener, &heard, sizeof heard, 0) == sizeof heard && heard.gpu_count <= MOST_GPUS)
            ARENA_PUSH(doctor->arena, all->items, all->count, heard);
    }
    close(listener);
}

static int ranks_on(const struct allotments *all, const struct gpu *gpu)
{
    int ranks = 0;
    for (int i = 0; i < all->count; i++)
        for (int j = 0; j < all->items[i].gpu_count; j++)
            ranks += strncmp(all->items[i].gpus[j], gpu_identity(gpu), IDENTITY_SIZE) == 0;
    return ranks;
}

/* Returns whether any GPU is shared. */
static bool check_gpu_loads(struct doctor *doctor, const struct allotments *all)
{
    const struct node *node = &doctor->node;
    const struct gpu_list *gpus = node->set.node.count ? &node->set.node : &node->set.usable;
    struct text idle = text_new(doctor->arena), shared = text_new(doctor->arena),
                busy = text_new(doctor->arena);
    bool is_hidden = false;
    for (const struct gpu *gpu = gpus->items; gpu < gpus->items + gpus->count; gpu++) {
        int ranks = ranks_on(all, gpu);
        bool is_in_set = !gpu->uuid || gpu_list_find_uuid(&node->set.usable, gpu->uuid,
                                                          &(const struct gpu *){NULL});
        bool is_idle = !ranks && !gpu->busy && !gpu->in_mig_mode && !gpu->is_lost &&
                       gpu->compute_mode != COMPUTE_PROHIBITED;
        is_hidden |= is_idle && !is_in_set;
        if (is_idle || ranks > 1)
            text_join(is_idle ? &idle : &shared, ", ", gpu_label(doctor->arena, gpu));
        if (gpu->busy && (doctor->rank.launcher ? ranks : is_in_set) && !node->set.under_mps)
            text_join(&busy, ", ", gpu_label(doctor->arena, gpu));
    }
    if (idle.length && shared.length)
        doctor_say(doctor, RISKY, "load",
                   is_hidden ? "ask the scheduler for more GPUs, or unset " VISIBLE_VARIABLE
                   : node->groups.policy == POLICY_LOCAL_RANK ? "devices = all"
                                                              : "policy = local-rank",
                   "ranks share %s, and nobody uses the idle %s", shared.data, idle.data);
    else if (all->count > 1)
        doctor_say(doctor, FINE, "load", NULL, "%d ranks; no GPU is idle beside a shared one",
                   all->count);
    if (busy.length)
        doctor_say(doctor, RISKY, "load",
                   "policy = first-free, or ask the scheduler for GPUs of your own",
                   "another process is using %s", busy.data);
    return shared.length;
}

static void check_mps(struct doctor *doctor, bool is_shared)
{
    struct diagnostics missing = {0};
    const char *control = mps_find_control(doctor->arena, &missing);
    bool is_asked_for = doctor->node.config.settings.of[KEY_MPS].word != MPS_KEEP;
    if (doctor->node.set.under_mps)
        doctor_say(doctor, FINE, "MPS", NULL, "a daemon answers in %s", mps_directory());
    else if (is_shared && !is_asked_for)
        doctor_say(doctor, RISKY, "MPS", "mps = auto",
                   "ranks that share a GPU take turns on it, with no MPS");
    if (control)
        doctor_say(doctor, FINE, "MPS", NULL, "its control program is %s", control);
    else if (is_asked_for && !doctor->node.set.under_mps)
        doctor_relay(doctor, BROKEN, "MPS", &missing);
    else
        doctor_say(doctor, FINE, "MPS", NULL, "%s, which only mps = auto needs",
                   missing.error.cause);
    diagnostics_free(&missing);
}

static void check_cores(struct doctor *doctor, const struct allotments *all)
{
    int on_node = affinity_count_on_node(doctor->arena);
    const char *variable = environment_get("OMP_NUM_THREADS");
    long threads = variable ? strtol(variable, NULL, 10) : 1;
    for (const struct allotment *rank = all->items; rank < all->items + all->count; rank++) {
        int cpus = CPU_COUNT_S(sizeof rank->cpus, rank->cpus), confined = 0;
        for (const struct allotment *other = all->items; other < all->items + all->count; other++) {
            cpu_set_t both[CPU_SETS];
            CPU_OR_S(sizeof both, both, rank->cpus, other->cpus);
            confined += CPU_EQUAL_S(sizeof both, both, rank->cpus);
        }
        const char *cure =
            cpus < on_node && doctor->node.config.settings.of[KEY_CPUS].word != CPUS_FILL
                ? "cpus = fill, or give each rank more cores in the launcher"
                : NULL;
        if (confined > cpus && cpus < on_node)
            doctor_say(doctor, RISKY, "cores", cure ? cure : "run fewer ranks on the node",
                       "%d ranks are bound to %d core%s", confined, cpus, cpus > 1 ? "s" : "");
        else if (threads > 1 && threads > cpus / confined)
            doctor_say(doctor, RISKY, "cores",
                       cure ? cure
                            : arena_printf(doctor->arena, "OMP_NUM_THREADS=%d",
                                           cpus > confined ? cpus / confined : 1),
                       "%d rank%s with %ld OpenMP threads (OMP_NUM_THREADS) crowd%s onto %d core%s",
                       confined, confined > 1 ? "s" : "", threads, confined > 1 ? "" : "s", cpus,
                       cpus > 1 ? "s" : "");
        else
            continue;
        return;
    }
}

bool doctor_check_load(struct doctor *doctor)
{
    struct allotments all = {0};
    ARENA_PUSH(doctor->arena, all.items, all.count, own_allotment(doctor));
    const char *name =
        arena_printf(doctor->arena, "doctor/%llx", job_launch_key(doctor->arena, &doctor->rank));
    bool has_peers = doctor->rank.launcher_is_daemon && doctor->rank.local != UNKNOWN;
    if (has_peers && doctor->rank.local > 0) {
        tell_first_rank(name, all.items);
        return false;
    }
    if (has_peers)
        hear_other_ranks(doctor, name, &all);
    if (doctor->node.set.usable.count)
        check_mps(doctor, check_gpu_loads(doctor, &all));
    check_cores(doctor, &all);
    return true;
}
