#include "snapshot.h"

#include "mps/daemon.h"
#include "rank/posted_changes.h"
#include "util/file.h"

#include <limits.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static struct string_list libraries_of(struct arena *arena, int pid)
{
    enum { LARGEST_MAP = 64 << 20 };
    struct text map = text_new(arena);
    struct string_list libraries = {0};
    file_read(arena_printf(arena, "/proc/%d/maps", pid), LARGEST_MAP, &map);
    struct string_list lines = string_list_split(arena, map.data, "\n");
    for (int i = 0; i < lines.count; i++)
        if (strstr(lines.items[i], " r-xp ") && strchr(lines.items[i], '/'))
            string_list_add(arena, &libraries, strchr(lines.items[i], '/'));
    return libraries;
}

/* In a container NVML may give the host's ids, which here belong to others or to nobody. */
static bool is_known_here(const struct string_list *libraries)
{
    enum { HOST_NAMESPACE = 0xEFFFFFFCU % INT_MAX };
    return procfs_namespace() == HOST_NAMESPACE || string_list_find(libraries, "libcuda.so*");
}

static double age_of(struct process_id id)
{
    struct timespec now;
    long long hertz = sysconf(_SC_CLK_TCK);
    clock_gettime(CLOCK_BOOTTIME, &now);
    long long ticks = now.tv_sec * hertz + now.tv_nsec * hertz / 1000000000;
    return (double)((ticks - id.start) % INT_MAX) / (double)hertz;
}

struct observer {
    struct arena *arena;
    const struct gpu_list *gpus;
    const char *library_directory;
};

/* With the process's variables in force. */
static const struct node *node_of(struct observer observer, const struct seen_process *process,
                                  struct process_names names)
{
    struct arena *arena = observer.arena;
    struct node *node = arena_alloc(arena, 1, sizeof *node);
    struct diagnostics diagnostics = {0};
    const char *named = environment_get(CONFIG_VARIABLE);
    struct sources sources = {
        observer.library_directory,
        .config_flag =
            named && *named != '/'
                ? file_real_path(arena, arena_printf(arena, "/proc/%d/cwd/%s", process->pid, named))
                : NULL};
    *node = (struct node){names, process->job, .launch = job_launch_name(arena, &process->rank)};
    config_load(arena, &node->config, &sources, &names, &diagnostics);
    node->set =
        gpu_set_build(arena, process->state.host ? process->state.original : process->visible,
                      observer.gpus, false, &diagnostics);
    if (process->state.host)
        gpu_groups_build(arena, &node->groups, &node->config.settings, &node->set, &process->rank,
                         SHARED_BY_ALL, &diagnostics);
    bool is_read = !diagnostics_failed(&diagnostics);
    diagnostics_free(&diagnostics);
    diagnostics_free(&node->config.excused);
    return is_read ? node : NULL;
}

/* Reads the process's variables and settings with the code that a rank uses on its own. */
static void read_variables(struct observer observer, struct seen_process *process, int parent,
                           struct process_names names)
{
    struct arena *arena = observer.arena;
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
    process->visible = getenv(VISIBLE_VARIABLE);
    inherited_state_decode(arena, getenv(STATE_VARIABLE), &process->state);
    if (process->rank.launcher)
        process->node = node_of(observer, process, names);
    environ = own;
    diagnostics_free(&ignored);
}

static const struct seen_process *process_with(struct observer observer, struct snapshot *snapshot,
                                               int pid)
{
    struct arena *arena = observer.arena;
    for (int i = 0; i < snapshot->process_count; i++)
        if (snapshot->processes[i]->pid == pid)
            return snapshot->processes[i];
    struct seen_process *process = arena_alloc(arena, 1, sizeof *process);
    *process = (struct seen_process){pid, .age_seconds = NOT_MEASURED, .rank = NO_RANK};
    ARENA_PUSH(arena, snapshot->processes, snapshot->process_count, process);
    struct process_status status;
    struct process_names names = {snapshot->host, .libraries = libraries_of(arena, pid)};
    if (!is_known_here(&names.libraries) || !procfs_status(arena, pid, &status))
        return process;
    struct string_list words = procfs_strings(arena, pid, "cmdline");
    string_list_add(
        arena, &names.programs,
        text_file_name(file_real_path(arena, arena_printf(arena, "/proc/%d/exe", pid))));
    if (words.count)
        process_names_add_command(arena, &names, words.items);
    process->program = names.program ? names.program : status.name;
    process->age_seconds = age_of(status.id);
    read_variables(observer, process, status.parent, names);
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
                              struct gpu_meter *meters, const char *library_directory)
{
    struct observer observer = {arena, gpus, library_directory};
    struct snapshot snapshot = {process_names_host(arena),
                                arena_alloc(arena, gpus->count, sizeof *snapshot.gpus),
                                .count = gpus->count, .queues = queues_ask(arena, gpus)};
    for (int i = 0; i < gpus->count; i++) {
        struct activity activity;
        gpu_meter_activity(&meters[i], &activity);
        struct seen_gpu *seen = &snapshot.gpus[i];
        *seen = (struct seen_gpu){&gpus->items[i],      activity.busy,
                                  activity.sms,         gpu_meter_used_mib(&meters[i]),
                                  meters[i].memory_mib, .count = 0};
        struct gpu_processes listed =
            seen->gpu->in_mig_mode ? (struct gpu_processes){0} : gpu_meter_processes(&meters[i]);
        seen->is_unlisted = listed.count < 0;
        for (int j = 0; j < listed.count; j++)
            ARENA_PUSH(arena, seen->contexts, seen->count,
                       (struct seen_context){process_with(observer, &snapshot, listed.items[j].pid),
                                             listed.items[j].memory_mib});
        if (seen->count)
            qsort(seen->contexts, seen->count, sizeof *seen->contexts, by_job_and_rank);
    }
    return snapshot;
}
