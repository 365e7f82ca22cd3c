#include "list_sharing.h"

#include "ancestor.h"
#include "inherited_state.h"
#include "slurm.h"
#include "util/clock.h"
#include "util/environment.h"
#include "util/text.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_MS = 1000, PAUSE_MS = 5 };

struct peers {
    bool *is_seen; /* by local rank */
    int same, different;
};

static int entry_count(struct arena *arena, const char *list)
{
    return string_list_split(arena, list, ",").count;
}

/* The list that a process was given, before `run` or the library narrowed it. */
static const char *given_list(struct arena *arena, const struct string_list *environment)
{
    const char *list = procfs_variable(environment, VISIBLE_VARIABLE);
    struct inherited_state state;
    return inherited_state_decode(arena, procfs_variable(environment, STATE_VARIABLE), &state) &&
                   text_same(list, state.written)
               ? state.original
               : list;
}

static void look_at(struct arena *arena, int pid, const struct rank *rank, const char *visible,
                    struct peers *peers)
{
    struct stat owner;
    if (stat(arena_printf(arena, "/proc/%d", pid), &owner) != 0 || owner.st_uid != geteuid() ||
        pid == rank->launcher_pid || !ancestor_leads_to(arena, pid, rank->launcher_pid))
        return;
    struct string_list environment = procfs_strings(arena, pid, "environ");
    const char *number = procfs_variable(&environment, rank->local_variable),
               *list = given_list(arena, &environment);
    int local = 0;
    /* A list of another length is the job's, in a wrapper script that has yet to replace it. */
    if (!number || !text_to_number(number, &local) || local >= LIST_LIMIT ||
        peers->is_seen[local] || entry_count(arena, list) != entry_count(arena, visible))
        return;
    peers->is_seen[local] = true;
    *(text_same(list, visible) ? &peers->same : &peers->different) += 1;
}

static void look_at_all(const struct rank *rank, const char *visible, struct peers *peers)
{
    DIR *processes = opendir("/proc");
    int pid = 0;
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        struct arena scratch = {0};
        if (text_to_number(entry->d_name, &pid))
            look_at(&scratch, pid, rank, visible, peers);
        arena_free(&scratch);
    }
    if (processes)
        closedir(processes);
}

/* Whether the launcher itself had this list, and so gave it to every rank. */
static bool is_launchers_list(struct arena *arena, const struct rank *rank, const char *visible)
{
    struct string_list environment = procfs_strings(arena, rank->launcher_pid, "environ");
    if (text_same(given_list(arena, &environment), visible))
        return true;
    /* Slurm's daemon has no list, but Slurm counts the step's GPUs. */
    return text_same(rank->launcher, "slurm") &&
           text_same(getenv("SLURM_GPUS_ON_NODE"),
                     arena_printf(arena, "%d", entry_count(arena, visible)));
}

enum list_sharing list_sharing_of(struct arena *arena, const struct rank *rank, const char *visible,
                                  int gpu_count, int node_gpu_count)
{
    if (gpu_count < 2 || !rank->local_variable || rank->local == UNKNOWN || rank->local_size == 1)
        return SHARED_BY_ALL;
    enum slurm_binding binding =
        text_same(rank->launcher, "slurm")
            ? slurm_gpu_binding(arena, rank->local, rank->local_size, gpu_count)
            : SLURM_UNBOUND;
    if (binding == SLURM_BOUND_APART || binding == SLURM_BOUND_SHARED)
        return binding == SLURM_BOUND_APART ? SHARED_BY_NONE : SHARED_BY_SOME;

    enum list_sharing unless_seen = binding == SLURM_BOUND ? SHARED_BY_SOME : SHARED_BY_ALL;
    if (!rank->launcher_is_daemon || 2 * gpu_count > node_gpu_count ||
        (binding == SLURM_UNBOUND && is_launchers_list(arena, rank, visible)))
        return unless_seen;

    struct arena scratch = {0};
    struct peers peers = {.is_seen = arena_alloc(&scratch, LIST_LIMIT + 1, sizeof(bool))};
    int expected =
        rank->local_size == UNKNOWN ? (rank->local ? rank->local : 1) : rank->local_size - 1;
    long long deadline = clock_ms() + PATIENCE_MS;
    peers.is_seen[rank->local] = true;
    do
        look_at_all(rank, visible, &peers);
    while (peers.same + peers.different < expected && clock_pause(PAUSE_MS, deadline));
    arena_free(&scratch);
    if (!peers.different)
        return unless_seen;
    return peers.same || (long long)rank->local_size * gpu_count > node_gpu_count ? SHARED_BY_SOME
                                                                                  : SHARED_BY_NONE;
}

enum list_sharing list_sharing_of_one_gpu(struct arena *arena, const struct rank *rank,
                                          const char *visible)
{
    if (text_same(rank->launcher, "slurm") && rank->local != UNKNOWN &&
        slurm_gpu_binding(arena, rank->local, rank->local_size, 1) == SLURM_BOUND_APART)
        return SHARED_BY_NONE;
    return (!rank->launcher && !rank->has_unknown_launcher) ||
                   is_launchers_list(arena, rank, visible)
               ? SHARED_BY_ALL
               : SHARED_BY_SOME;
}
