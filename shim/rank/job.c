#include "job.h"

#include "ancestor.h"
#include "config/config.h"
#include "slurm.h"
#include "util/clock.h"
#include "util/environment.h"
#include "util/helper.h"
#include "util/node_socket.h"
#include "util/procfs.h"
#include "util/text.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

static const char *first_set(struct arena *arena, const char *variables)
{
    struct string_list names = string_list_split(arena, variables, " ");
    for (int i = 0; i < names.count; i++)
        if (environment_get(names.items[i]))
            return arena_strdup(arena, environment_get(names.items[i]));
    return NULL;
}

struct scheduler_job job_of_scheduler(struct arena *arena)
{
    /* Flux comes first, since it runs inside the others. */
    struct scheduler_job job = {
        first_set(
            arena,
            "FLUX_JOB_ID SLURM_JOB_ID SLURM_JOBID PBS_JOBID LSB_JOBID OAR_JOB_ID COBALT_JOBID"),
        NULL};
    /* Each Flux instance counts its jobs anew, and the path names the instances too. */
    const char *path = environment_get("FLUX_JOB_ID") ? environment_get("FLUX_JOB_ID_PATH") : NULL;
    if (path)
        job.id = arena_strdup(arena, path + (*path == '/'));
    const char *element = environment_get("LSB_JOBINDEX"); /* of an array, or else 0 */
    if (job.id && text_same(job.id, getenv("LSB_JOBID")) && element && !text_same(element, "0"))
        job.id = arena_printf(arena, "%s[%s]", job.id, element);
    if (!job.id && environment_get("SGE_ROOT"))
        job.id = first_set(arena, "JOB_ID");
    struct diagnostics ignored = {0};
    if (!environment_get("FLUX_JOB_ID") && slurm_step(arena, &ignored) == SLURM_STEP)
        job.step = first_set(arena, "SLURM_STEP_ID");
    diagnostics_free(&ignored);
    return job;
}

/* Hydra gives its ranks no id, but tells the proxy on every node the same address to call. */
static const char *hydra_address(struct arena *arena, const struct rank *rank)
{
    struct string_list words = procfs_strings(arena, rank->launcher_pid, "cmdline");
    for (int i = 0; i + 1 < words.count; i++)
        if (text_same(words.items[i], "--control-port"))
            return arena_printf(arena, "hydra-%s", words.items[i + 1]);
    return NULL;
}

static const char *launch_id(struct arena *arena, const struct rank *rank)
{
    const char *address = text_same(rank->launcher, "hydra") ? hydra_address(arena, rank) : NULL;
    if (address)
        return address;
    const char *id = first_set(
        arena, "PMIX_NAMESPACE I_MPI_HYDRA_UUID PALS_APID PMI_JOBID MPIRUN_ID TORCHELASTIC_RUN_ID");
    return text_same(id, "none") ? NULL : id; /* torchrun's default */
}

const char *job_name(struct arena *arena, const struct rank *rank)
{
    struct scheduler_job job = job_of_scheduler(arena);
    if (!job.id)
        return launch_id(arena, rank);
    /* Open MPI starts the first node's ranks itself, and the others inside a step. */
    return job.step && !text_same(rank->launcher, "openmpi")
               ? arena_printf(arena, "%s.%s", job.id, job.step)
               : job.id;
}

const char *job_launch_name(struct arena *arena, const struct rank *rank)
{
    if (!rank->launcher && !rank->has_unknown_launcher)
        return NULL;
    bool is_scheduler = rank->launcher && text_matches_any("slurm flux", rank->launcher);
    const char *id = is_scheduler ? job_name(arena, rank) : launch_id(arena, rank);
    /* With no id, only an unknown launcher's ranks on one node can be told to belong together. */
    if (id || rank->launcher)
        return id ? id : rank->launcher;
    return arena_printf(arena, "%s-%d", process_names_host(arena), rank->launcher_pid);
}

const char *job_account(struct arena *arena)
{
    return first_set(arena, "SLURM_JOB_ACCOUNT PBS_ACCOUNT LSB_PROJECT_NAME SGE_ACCOUNT");
}

int job_attempt(struct arena *arena)
{
    int restarts = 0;
    const char *count = environment_get("SLURM_RESTART_COUNT");
    if (count)
        text_to_number(count, &restarts);
    return job_of_scheduler(arena).id ? (restarts < SHRT_MAX ? restarts + 1 : SHRT_MAX) : 0;
}

const char *job_user(struct arena *arena)
{
    return job_user_name(arena, geteuid());
}

const char *job_user_name(struct arena *arena, unsigned user)
{
    enum { ENTRY_SIZE = 16384 };
    struct passwd entry, *found = NULL;
    getpwuid_r(user, &entry, arena_alloc(arena, ENTRY_SIZE, 1), ENTRY_SIZE, &found);
    return found ? found->pw_name : arena_printf(arena, "%u", user);
}

unsigned long long job_launch_key(struct arena *arena, const struct rank *rank)
{
    /* Some daemons serve many launches, and containers may hide the launcher; so both count. */
    const char *job = job_name(arena, rank), *launch = launch_id(arena, rank);
    bool has_peers = rank->launcher || rank->has_unknown_launcher;
    struct process_id launcher = procfs_identify(has_peers ? rank->launcher_pid : getpid());
    return text_hash(arena_printf(arena, "%u %d %d %s %s", geteuid(), launcher.pid, launcher.start,
                                  job ? job : "", launch ? launch : ""));
}

unsigned long long job_ensemble_key(struct arena *arena)
{
    /* Slurm kills what is left of a step, so a daemon cannot serve beyond its own. */
    struct scheduler_job job = job_of_scheduler(arena);
    return text_hash(
        arena_printf(arena, "%u %s %s", geteuid(), job.id ? job.id : "", job.step ? job.step : ""));
}

static const char *name_for(struct arena *arena, struct process_id process)
{
    return arena_printf(arena, "%s-%d-%d", process_names_host(arena), process.pid, process.start);
}

const char *job_task_runner_name(struct arena *arena)
{
    struct process_id runner = procfs_named(environment_get(TASK_RUNNER_VARIABLE));
    return runner.pid ? name_for(arena, runner) : NULL;
}

const char *job_ensemble_name(struct arena *arena, const struct rank *rank)
{
    const char *job = job_of_scheduler(arena).id;
    if (job)
        return job;
    /* Some launchers give their daemons and ranks sessions of their own. */
    int pid = getpid();
    for (struct process_status status; rank->launcher && getsid(pid) == pid &&
                                       procfs_status(arena, pid, &status) && status.parent > 1;)
        pid = status.parent;
    return name_for(arena, procfs_identify(getsid(pid)));
}

static const char *job_marker_name(struct arena *arena, const struct rank *rank, const char *marker)
{
    return arena_printf(arena, SOCKET_MARKER, job_launch_key(arena, rank), text_hash(marker));
}

bool job_show_marker(const struct rank *rank, const char *marker)
{
    return job_show_lasting_marker(rank, marker, NULL);
}

void job_keep_markers(const struct rank *rank, const char *command, struct number_set markers)
{
    enum { LINGER_S = 60 }; /* some launchers' daemons outlive the job */
    if (!command || !rank->launcher_is_daemon)
        return;
    struct arena arena = {0};
    struct holding holding = {procfs_identify(getpid()), markers,
                              .parent = procfs_identify(rank->launcher_pid),
                              .linger_seconds = LINGER_S};
    /* An orphan has no such process above it, and so stands for itself. */
    for (struct ancestor above = ancestor_start(getppid()); ancestor_next(&arena, &above);)
        if (above.status.parent == rank->launcher_pid)
            holding.process = above.status.id;
    helper_hold(&arena, command, &holding);
    arena_free(&arena);
}

bool job_show_lasting_marker(const struct rank *rank, const char *marker, const char *command)
{
    struct arena arena = {0};
    int shown = helper_show_marker(job_marker_name(&arena, rank, marker));
    bool is_first = shown >= 0 || errno != EADDRINUSE;
    if (shown >= 0)
        job_keep_markers(rank, command, (struct number_set){&shown, 1});
    arena_free(&arena);
    return is_first;
}

bool job_await_marker(const struct rank *rank, const char *marker, long long deadline)
{
    enum { PAUSE_MS = 2 };
    struct arena arena = {0};
    const char *name = job_marker_name(&arena, rank, marker);
    bool is_shown = false;
    while (!(is_shown = node_socket_is_held(name)) && clock_pause(PAUSE_MS, deadline))
        continue;
    arena_free(&arena);
    return is_shown;
}
