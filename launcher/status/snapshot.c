#include "snapshot.h"

#include "mps/daemon.h"
#include "rank/posted_changes.h"
#include "util/file.h"

#include <limits.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* In a container NVML may give the host's ids, which here belong to others or to nobody. */
static bool is_known_here(struct arena *arena, int pid)
{
    enum { HOST_NAMESPACE = 0xEFFFFFFCU % INT_MAX, LARGEST_MAP = 64 << 20 };
    struct text map = text_new(arena);
    return procfs_namespace() == HOST_NAMESPACE ||
           (!file_read(arena_printf(arena, "/proc/%d/maps", pid), LARGEST_MAP, &map) &&
            strstr(map.data, "/libcuda.so"));
}

static double age_of(struct process_id id)
{
    struct timespec now;
    long long hertz = sysconf(_SC_CLK_TCK);
    clock_gettime(CLOCK_BOOTTIME, &now);
    long long ticks = now.tv_sec * hertz + now.tv_nsec * hertz / 1000000000;
    return (double)((ticks - id.start) % INT_MAX) / (double)hertz;
}

/* Reads the process's variables with the code that a rank would use on its own. */
static void read_variables(struct arena *arena, struct seen_process *process, int parent)
{
    struct string_list first = procfs_strings(arena, process->pid, "environ"),
                       now = posted_changes_of(arena, process->pid);
    struct diagnostics ignored = {0};
    for (int i = 0; i <= first.count; i++) /* what was posted comes first, and so wins */
        string_list_add(arena, &now, first.items[i]);
    char **own = environ;
    environ = (char **)now.items;
    process->rank = rank_detect_below(arena, parent, NULL, &ignored);
    process->job = job_name(arena, &process->rank);
    process->has_mps = first.count && mps_daemon_answers(mps_directory());
    const char *list = inherited_state_decode(arena, getenv(STATE_VARIABLE), &process->state)
                           ? process->state.original
                           : getenv(VISIBLE_VARIABLE);
    process->listed_gpus = string_list_split(arena, list, ",").count;
    environ = own;
    diagnostics_free(&ignored);
}

static const struct seen_process *process_with(struct arena *arena, struct snapshot *snapshot,
                                               int pid)
{
    for (int i = 0; i < snapshot->process_count; i++)
        if (snapshot->processes[i]->pid == pid)
            return snapshot->processes[i];
    struct seen_process *process = arena_alloc(arena, 1, sizeof *process);
    *process = (struct seen_process){pid, .age_seconds = NOT_MEASURED, .rank = NO_RANK};
    ARENA_PUSH(arena, snapshot->processes, snapshot->process_count, process);
    struct process_status status;
    if (!is_known_here(arena, pid) || !procfs_status(arena, pid, &status))
        return process;
    struct string_list words = procfs_strings(arena, pid, "cmdline");
    struct process_names names = {0};
    if (words.count)
        process_names_add_command(arena, &names, words.items);
    process->program =
        names.programs.count ? names.programs.items[names.programs.count - 1] : status.name;
    process->age_seconds = age_of(status.id);
    read_variables(arena, process, status.parent);
    return process;
}

static int by_job_and_rank(const void *a, const void *b)
{
    const struct seen_process *left = ((const struct seen_context *)a)->process,
                              *right = ((const struct seen_context *)b)->process;
    int order = strcmp(left->job ? left->job : "", right->job ? right->job : "");
    order = order ? order
                  : (left->rank.world > right->rank.world) - (left->rank.world < right->rank.world);
    return order ? order : (left->pid > right->pid) - (left->pid < right->pid);
}

struct snapshot snapshot_take(struct arena *arena, const struct gpu_list *gpus,
                              struct gpu_meter *meters)
{
    struct snapshot snapshot = {process_names_host(arena),
                                arena_alloc(arena, gpus->count, sizeof *snapshot.gpus),
                                .count = gpus->count};
    for (int i = 0; i < gpus->count; i++) {
        struct activity activity;
        gpu_meter_activity(&meters[i], &activity);
        struct seen_gpu *seen = &snapshot.gpus[i];
        *seen = (struct seen_gpu){&gpus->items[i],
                                  activity.busy,
                                  activity.sms,
                                  gpu_meter_used_mib(&meters[i]),
                                  meters[i].memory_mib,
                                  NULL,
                                  0};
        struct gpu_processes listed =
            seen->gpu->in_mig_mode ? (struct gpu_processes){0} : gpu_meter_processes(&meters[i]);
        for (int j = 0; j < listed.count; j++)
            ARENA_PUSH(arena, seen->contexts, seen->count,
                       (struct seen_context){process_with(arena, &snapshot, listed.items[j].pid),
                                             listed.items[j].memory_mib});
        if (seen->count)
            qsort(seen->contexts, seen->count, sizeof *seen->contexts, by_job_and_rank);
    }
    return snapshot;
}
