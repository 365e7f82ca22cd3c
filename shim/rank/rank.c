#include "rank.h"

#include "ancestor.h"
#include "config/list.h"
#include "slurm.h"
#include "util/environment.h"
#include "util/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum field { LOCAL, LOCAL_SIZE, WORLD, WORLD_SIZE, FIELD_COUNT };

/* Arrays, not pointers: a table without relocations costs a bystander nothing to load. */
struct launcher {
    char name[12];
    char variables[FIELD_COUNT][2][28]; /* of each pair, the first that is set */
    char proof[20];                     /* must be set too, where the names above are generic */
    char daemons[64];                   /* patterns for the processes that start the ranks */
};

/* clang-format off */
static const struct launcher launchers[] = {
    {"torchrun", {{"LOCAL_RANK"}, {"LOCAL_WORLD_SIZE"}, {"RANK"}, {"WORLD_SIZE"}},
     "TORCHELASTIC_RUN_ID", "torchrun pt_elastic"},
    /* The node rank goes on counting in jobs started by MPI_Comm_spawn. */
    {"openmpi", {{"OMPI_COMM_WORLD_NODE_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"},
                 {"OMPI_COMM_WORLD_LOCAL_SIZE"}, {"OMPI_COMM_WORLD_RANK"}, {"OMPI_COMM_WORLD_SIZE"}},
     "", "orted orterun prted prte prterun mpirun mpiexec mpi*.openmpi"},
    {"mvapich", {{"MV2_COMM_WORLD_LOCAL_RANK", "MVP_COMM_WORLD_LOCAL_RANK"},
                 {"MV2_COMM_WORLD_LOCAL_SIZE", "MVP_COMM_WORLD_LOCAL_SIZE"},
                 {"MV2_COMM_WORLD_RANK", "MVP_COMM_WORLD_RANK"},
                 {"MV2_COMM_WORLD_SIZE", "MVP_COMM_WORLD_SIZE"}},
     "", "mpispawn"},
    {"hydra", {{"MPI_LOCALRANKID"}, {"MPI_LOCALNRANKS"}, {"PMI_RANK", "PMI_ID"}, {"PMI_SIZE"}},
     "", "hydra_pmi_proxy pmi_proxy"},
    {"jsrun", {{"JSM_NAMESPACE_LOCAL_RANK"}, {"JSM_NAMESPACE_LOCAL_SIZE"}, {"JSM_NAMESPACE_RANK"},
               {"JSM_NAMESPACE_SIZE"}},
     "", "jsmd"},
    {"mpt", {{"MPT_LRANK"}}, "", "mpt_shepherd"},
    {"pals", {{"PALS_LOCAL_RANKID"}, {"PALS_LOCAL_SIZE"}, {"PALS_RANKID"}}, "", "palsd"},
    {"cray-pmi", {{"PMI_LOCAL_RANK"}, {"PMI_LOCAL_SIZE"}, {"PMI_RANK"}, {"PMI_SIZE"}}, "", ""},
    {"flux", {{"FLUX_TASK_LOCAL_ID"}, {""}, {"FLUX_TASK_RANK"}, {"FLUX_JOB_SIZE"}},
     "", "flux-shell"},
    {"slurm", {{"SLURM_LOCALID"}, {""}, {"SLURM_PROCID"}, {"SLURM_STEP_NUM_TASKS"}},
     "", "slurmstepd"},
};
/* clang-format on */

/* The commands that users type, and the daemons that start no rank themselves. */
#define FRONT_ENDS                                                                                 \
    "mpirun.* mpiexec.* mpirun_rsh mpiexec_mpt prun oshrun hydra_bstrap_proxy srun sbatch salloc " \
    "slurmd jsrun lrun aprun ibrun flux flux-broker torch.distributed.run "                        \
    "torch.distributed.launch"

static bool is_slurm(const struct launcher *launcher)
{
    return strcmp(launcher->name, "slurm") == 0;
}

/* The variable that holds the field, or NULL. */
static const char *variable_of(const struct launcher *launcher, enum field field)
{
    for (int i = 0; i < 2; i++)
        if (environment_get(launcher->variables[field][i]))
            return launcher->variables[field][i];
    return NULL;
}

static bool is_present(struct arena *arena, const struct launcher *launcher,
                       struct diagnostics *diagnostics)
{
    return variable_of(launcher, LOCAL) &&
           (!*launcher->proof || environment_get(launcher->proof)) &&
           (!is_slurm(launcher) || slurm_step(arena, diagnostics) != SLURM_NO_STEP);
}

/* Process managers set these for each rank, whether or not they also give a local rank. */
static const char manager_variables[][16] = {"PMIX_RANK", "PMIX_NAMESPACE", "PMI_FD", "PMI_PORT",
                                             "PMI_RANK"};

/* Whether the ancestor with this environment set one of those. Wrapper scripts copy a known
 * launcher's world rank to PMI_RANK, which makes no launcher of them. */
static bool is_process_manager(const struct string_list *environment, const struct launcher *known)
{
    const char *world = known ? variable_of(known, WORLD) : NULL;
    for (int i = 0; i < COUNT_OF(manager_variables); i++) {
        const char *name = manager_variables[i];
        if (ancestor_lacks(environment, name) &&
            !(world && strcmp(name, "PMI_RANK") == 0 && text_same(getenv(name), getenv(world))))
            return true;
    }
    return false;
}

static bool has_manager_variable(void)
{
    for (int i = 0; i < COUNT_OF(manager_variables); i++)
        if (environment_get(manager_variables[i]))
            return true;
    return false;
}

static bool is_any_daemon(const char *name)
{
    for (int i = 0; i < COUNT_OF(launchers); i++)
        if (text_matches_any(launchers[i].daemons, name))
            return true;
    return false;
}

/* No launcher removes another's variables, so only the process tree tells which came last. Fills in
 * what `rank` says of the launcher's process, and returns NULL for one that we do not know. */
static const struct launcher *innermost(struct arena *arena, int parent,
                                        const struct launcher **present, int count,
                                        struct rank *rank)
{
    for (struct ancestor ancestor = ancestor_start(parent); ancestor_next(arena, &ancestor);) {
        const char *name = ancestor.status.name;
        rank->launcher_pid = ancestor.status.id.pid;
        rank->launcher_is_daemon = is_any_daemon(name);
        for (int i = 0; i < count; i++)
            if (text_matches_any(present[i]->daemons, name))
                return present[i];
        struct string_list environment = procfs_strings(arena, rank->launcher_pid, "environ");
        for (int i = 0; i < count; i++)
            if (ancestor_lacks(&environment, variable_of(present[i], LOCAL)))
                return present[i];
        if ((rank->launcher_is_daemon && environment.count) ||
            is_process_manager(&environment, count ? present[0] : NULL))
            return NULL;
    }
    rank->launcher_pid = 0;
    return count ? present[0] : NULL;
}

/* Flux gives no local size, but where each node has one task, that follows. */
static bool is_alone_on_node(const struct rank *rank)
{
    return rank->local == 0 && (rank->world_size == 1 ||
                                (strcmp(rank->launcher, "flux") == 0 && rank->world_size > 0 &&
                                 text_same(getenv("FLUX_JOB_NNODES"), getenv("FLUX_JOB_SIZE"))));
}

static int read_field(struct arena *arena, const char *variable, enum field field,
                      struct diagnostics *diagnostics)
{
    const char *text = variable ? environment_get(variable) : NULL;
    int lowest = field == LOCAL_SIZE || field == WORLD_SIZE;
    int highest = field == LOCAL || field == LOCAL_SIZE ? LIST_LIMIT : INT_MAX;
    int number = UNKNOWN;
    if (!text || (text_to_number(text, &number) && number >= lowest && number <= highest))
        return number;
    diagnostics_warn(diagnostics, SCOPE_RANK, "bad-rank-variable",
                     arena_printf(arena,
                                  "%s is %s and not a number from %d to %d, so it is ignored%s",
                                  variable, text_quote(arena, text), lowest, highest,
                                  field == LOCAL ? " and this rank takes the first free GPU" : ""),
                     "unset it, or mend the script that sets it");
    return UNKNOWN;
}

static bool local_rank_counts(struct arena *arena, const struct launcher *launcher,
                              struct diagnostics *diagnostics)
{
    if (is_slurm(launcher))
        return slurm_step(arena, diagnostics) == SLURM_STEP;
    /* Hydra numbers each spawned job from 0, which would put it on its parents' GPUs. */
    return !text_same(getenv("PMI_SPAWNED"), "1") || strcmp(launcher->name, "hydra") != 0;
}

struct rank rank_detect(struct arena *arena, const char *custom_variable,
                        struct diagnostics *diagnostics)
{
    return rank_detect_below(arena, getppid(), custom_variable, diagnostics);
}

struct rank rank_detect_below(struct arena *arena, int parent, const char *custom_variable,
                              struct diagnostics *diagnostics)
{
    struct rank rank = NO_RANK;

    const struct launcher *present[COUNT_OF(launchers)];
    int count = 0;
    for (int i = 0; i < COUNT_OF(launchers); i++)
        if (is_present(arena, &launchers[i], diagnostics))
            present[count++] = &launchers[i];
    const struct launcher *launcher =
        count || has_manager_variable() ? innermost(arena, parent, present, count, &rank) : NULL;
    if (custom_variable && environment_get(custom_variable)) {
        rank.launcher = "local-rank-var";
        rank.local = read_field(arena, custom_variable, LOCAL, diagnostics);
        return rank;
    }
    if (!launcher) {
        rank.has_unknown_launcher = count || has_manager_variable();
        return rank;
    }
    rank.launcher = launcher->name;
    rank.is_spawned = text_same(getenv("PMI_SPAWNED"), "1") || environment_get("OMPI_PARENT_PORT");
    rank.local_variable = variable_of(launcher, LOCAL);
    rank.local = read_field(arena, variable_of(launcher, LOCAL), LOCAL, diagnostics);
    rank.local_size = is_slurm(launcher) ? slurm_local_size(arena, diagnostics)
                                         : read_field(arena, variable_of(launcher, LOCAL_SIZE),
                                                      LOCAL_SIZE, diagnostics);
    rank.world = read_field(arena, variable_of(launcher, WORLD), WORLD, diagnostics);
    rank.world_size = read_field(arena, variable_of(launcher, WORLD_SIZE), WORLD_SIZE, diagnostics);
    if (!local_rank_counts(arena, launcher, diagnostics))
        rank.local = rank.local_size = UNKNOWN;
    if (rank.local_size == UNKNOWN && is_alone_on_node(&rank))
        rank.local_size = 1;
    return rank;
}

struct rank rank_peer(const struct rank *rank, int local)
{
    long long world = (long long)rank->world - rank->local + local;
    struct rank peer = *rank;
    peer.local = local;
    peer.world = rank->world == UNKNOWN || world < 0 || world > INT_MAX ? UNKNOWN : (int)world;
    return peer;
}

bool rank_was_launched_below(struct arena *arena, const struct rank *rank, int pid)
{
    /* `pid` may only seem to be the launcher, as MPI libraries set such variables themselves. */
    if (rank->launcher_pid == pid)
        return rank->launcher_is_daemon;
    return ancestor_leads_to(arena, rank->launcher_pid, pid);
}

bool rank_has_own_namespace(struct arena *arena, const struct rank *rank)
{
    struct string_list first = procfs_strings(arena, 1, "environ");
    return rank_has_peers(rank) &&
           (getpid() == 1 ||
            (rank->local_variable && first.count && !ancestor_lacks(&first, rank->local_variable)));
}

bool rank_is_launcher(const struct process_names *names)
{
    /* An interpreter may have loaded MPI for a module, as torchrun's does. */
    bool is_interpreted = names->argv && process_names_script(names->argv);
    if (!is_interpreted && string_list_find(&names->libraries, MPI_LIBRARIES))
        return false;
    for (int i = 0; i < COUNT_OF(launchers); i++)
        if (string_list_find(&names->programs, launchers[i].daemons))
            return true;
    return string_list_find(&names->programs, FRONT_ENDS);
}
