#include "rank.h"

#include "ancestor.h"
#include "config/list.h"
#include "slurm.h"
#include "util/environment.h"

#include <limits.h>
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

static bool set_our_variables(const struct ancestor *ancestor, const struct launcher *launcher)
{
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        const char *variable = variable_of(launcher, field);
        if (variable && ancestor_lacks(ancestor, variable))
            return true;
    }
    return false;
}

/* No launcher removes another's variables, so only the process tree tells which came last. */
static const struct launcher *innermost(struct arena *arena, const struct launcher **present,
                                        int count)
{
    struct ancestor ancestor = {.parent = getppid()};
    while (count > 1 && ancestor_next(arena, &ancestor)) {
        for (int i = 0; i < count; i++)
            if (text_matches_any(present[i]->daemons, ancestor.name))
                return present[i];
        for (int i = 0; i < count; i++)
            if (ancestor_lacks(&ancestor, variable_of(present[i], LOCAL)))
                return present[i];
    }
    return present[0];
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
    const char *spawned = environment_get("PMI_SPAWNED");
    return !spawned || strcmp(spawned, "1") != 0 || strcmp(launcher->name, "hydra") != 0;
}

struct rank rank_detect(struct arena *arena, const char *custom_variable,
                        struct diagnostics *diagnostics)
{
    struct rank rank = NO_RANK;
    if (custom_variable && environment_get(custom_variable)) {
        rank.launcher = "local-rank-var";
        rank.local = read_field(arena, custom_variable, LOCAL, diagnostics);
        return rank;
    }

    const struct launcher *present[COUNT_OF(launchers)];
    int count = 0;
    for (int i = 0; i < COUNT_OF(launchers); i++)
        if (is_present(arena, &launchers[i], diagnostics))
            present[count++] = &launchers[i];
    if (!count)
        return rank;

    const struct launcher *launcher = innermost(arena, present, count);
    rank.launcher = launcher->name;
    rank.local = read_field(arena, variable_of(launcher, LOCAL), LOCAL, diagnostics);
    rank.local_size = is_slurm(launcher) ? slurm_local_size(arena, diagnostics)
                                         : read_field(arena, variable_of(launcher, LOCAL_SIZE),
                                                      LOCAL_SIZE, diagnostics);
    rank.world = read_field(arena, variable_of(launcher, WORLD), WORLD, diagnostics);
    rank.world_size = read_field(arena, variable_of(launcher, WORLD_SIZE), WORLD_SIZE, diagnostics);
    if (!local_rank_counts(arena, launcher, diagnostics))
        rank.local = rank.local_size = UNKNOWN;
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
    const struct launcher *launcher = NULL;
    for (int i = 0; i < COUNT_OF(launchers); i++)
        if (rank->launcher == launchers[i].name)
            launcher = &launchers[i];
    if (!launcher || getpid() == pid)
        return false;

    /* The walk must end at `pid`: an orphan's ancestors say nothing about its rank. */
    bool passed_launcher = false;
    struct ancestor ancestor = {.parent = getppid()};
    while (ancestor_next(arena, &ancestor)) {
        passed_launcher |= text_matches_any(launcher->daemons, ancestor.name);
        if (ancestor.pid == pid)
            return passed_launcher;
        passed_launcher |= set_our_variables(&ancestor, launcher);
    }
    return false;
}

bool rank_is_launcher(const struct string_list *programs)
{
    for (int i = 0; i < COUNT_OF(launchers); i++)
        if (string_list_find(programs, launchers[i].daemons))
            return true;
    return string_list_find(programs, FRONT_ENDS);
}
