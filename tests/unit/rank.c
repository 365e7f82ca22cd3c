#include "unit.h"

#include "rank/inherited_state.h"

#include <stdlib.h>

#define OPEN_MPI                                                                        \
    "OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=2 OMPI_COMM_WORLD_RANK=5 " \
    "OMPI_COMM_WORLD_SIZE=8 "
#define HYDRA "MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2 PMI_RANK=5 PMI_SIZE=8 "
#define STEP "SLURM_STEP_ID=0 SLURM_LOCALID=1 "
#define BATCH "SLURM_LOCALID=0 SLURM_PROCID=0 SLURM_GTIDS=0 SLURM_NTASKS=8 "

static const struct {
    const char *variables, *expected, *warning;
} cases[] = {
    {"", "none -1 -1 -1 -1", NULL},
    {OPEN_MPI, "openmpi 1 2 5 8", NULL},
    {OPEN_MPI "OMPI_COMM_WORLD_NODE_RANK=3", "openmpi 3 2 5 8", NULL},
    {HYDRA, "hydra 1 2 5 8", NULL},
    {HYDRA "PMI_SPAWNED=0", "hydra 1 2 5 8", NULL},
    {HYDRA "PMI_SPAWNED=1", "hydra -1 -1 5 8", NULL},
    {"MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2 PMI_ID=5", "hydra 1 2 5 -1", NULL},
    {"MV2_COMM_WORLD_LOCAL_RANK=1 MV2_COMM_WORLD_LOCAL_SIZE=2 MV2_COMM_WORLD_RANK=5 "
     "MV2_COMM_WORLD_SIZE=8",
     "mvapich 1 2 5 8", NULL},
    {"MVP_COMM_WORLD_LOCAL_RANK=1 MVP_COMM_WORLD_LOCAL_SIZE=2 MVP_COMM_WORLD_RANK=5 "
     "MVP_COMM_WORLD_SIZE=8",
     "mvapich 1 2 5 8", NULL},
    {"JSM_NAMESPACE_LOCAL_RANK=1 JSM_NAMESPACE_LOCAL_SIZE=2 JSM_NAMESPACE_RANK=5 "
     "JSM_NAMESPACE_SIZE=8",
     "jsrun 1 2 5 8", NULL},
    {"MPT_LRANK=1", "mpt 1 -1 -1 -1", NULL},
    {"PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=2 PALS_RANKID=5 PALS_NRANKS=8", "pals 1 2 5 -1", NULL},
    {"PMI_LOCAL_RANK=1 PMI_LOCAL_SIZE=2 PMI_RANK=5 PMI_SIZE=8", "cray-pmi 1 2 5 8", NULL},
    {"FLUX_TASK_LOCAL_ID=1 FLUX_TASK_RANK=5 FLUX_JOB_SIZE=8", "flux 1 -1 5 8", NULL},
    {"LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 RANK=5 WORLD_SIZE=8 TORCHELASTIC_RUN_ID=x",
     "torchrun 1 2 5 8", NULL},
    {STEP "SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 SLURM_GTIDS=4,5,6", "slurm 1 3 5 8", NULL},
    {STEP "SLURM_STEP_TASKS_PER_NODE=2(x3),4 SLURM_NODEID=2", "slurm 1 2 -1 -1", NULL},
    {STEP "SLURM_STEP_TASKS_PER_NODE=2(x3),4 SLURM_NODEID=3", "slurm 1 4 -1 -1", NULL},
    {"MINE=3 " HYDRA, "local-rank-var 3 -1 -1 -1", NULL},

    /* Stale or misleading variables. */
    {BATCH, "none -1 -1 -1 -1", NULL},
    {BATCH "SLURM_STEP_ID=-5", "none -1 -1 -1 -1", NULL},
    {BATCH "SLURM_STEP_ID=4294967290", "none -1 -1 -1 -1", NULL},
    {BATCH "SLURM_STEP_ID=4294967280", "slurm 0 1 0 -1", NULL},
    {BATCH OPEN_MPI, "openmpi 1 2 5 8", NULL},
    {BATCH "SLURM_STEP_ID=0 MPI_LOCALRANKID=1", "hydra 1 -1 -1 -1", NULL},
    {STEP "SLURM_TASKS_PER_NODE=8 SLURM_NTASKS=8 SLURM_NODEID=0", "slurm 1 -1 -1 -1", NULL},
    {STEP "FLUX_TASK_LOCAL_ID=2", "flux 2 -1 -1 -1", NULL},
    {"LOCAL_RANK=3 " HYDRA, "hydra 1 2 5 8", NULL},
    {"LOCAL_RANK=3 TORCHELASTIC_RUN_ID=x " OPEN_MPI, "torchrun 3 -1 -1 -1", NULL},
    {"PMI_RANK=5 OMPI_COMM_WORLD_RANK=5 SLURM_PROCID=5 RANK=5", "none -1 -1 -1 -1", NULL},
    {"OMPI_COMM_WORLD_LOCAL_RANK= " HYDRA, "hydra 1 2 5 8", NULL},

    /* Malformed ones. */
    {"MPI_LOCALRANKID=one " STEP, "hydra -1 -1 -1 -1", "MPI_LOCALRANKID is 'one'"},
    {"MPI_LOCALRANKID=-1", "hydra -1 -1 -1 -1", "MPI_LOCALRANKID"},
    {"MPI_LOCALRANKID=0x1", "hydra -1 -1 -1 -1", "MPI_LOCALRANKID"},
    {"MPI_LOCALRANKID=4294967296", "hydra -1 -1 -1 -1", "MPI_LOCALRANKID"},
    {HYDRA "MPI_LOCALNRANKS=0", "hydra 1 -1 5 8", "MPI_LOCALNRANKS"},
    {HYDRA "MPI_LOCALNRANKS=2000000000", "hydra 1 -1 5 8", "MPI_LOCALNRANKS"},
    {"MINE=1.0", "local-rank-var -1 -1 -1 -1", "MINE"},
    {STEP "SLURM_STEP_ID=x", "slurm -1 -1 -1 -1", "SLURM_STEP_ID"},
    {STEP "SLURM_GTIDS=4;5", "slurm 1 -1 -1 -1", "SLURM_GTIDS"},
    {STEP "SLURM_STEP_TASKS_PER_NODE=2(x SLURM_NODEID=0", "slurm 1 -1 -1 -1", "TASKS_PER_NODE"},
    {STEP "SLURM_STEP_TASKS_PER_NODE=2,2 SLURM_NODEID=2", "slurm 1 -1 -1 -1", "TASKS_PER_NODE"},
    {STEP "SLURM_STEP_TASKS_PER_NODE=2 SLURM_NODEID=n", "slurm 1 -1 -1 -1", "SLURM_NODEID"},
};

UNIT_EACH(launcher_variables, COUNT_OF(cases))
{
    set_variables(cases[_i].variables);
    struct rank rank = rank_detect(arena, "MINE", diagnostics);
    ck_assert_str_eq(arena_printf(arena, "%s %d %d %d %d", rank.launcher ? rank.launcher : "none",
                                  rank.local, rank.local_size, rank.world, rank.world_size),
                     cases[_i].expected);
    ck_assert_int_eq(diagnostics->count, cases[_i].warning != NULL);
    if (cases[_i].warning)
        assert_contains(diagnostics->items[0].cause, cases[_i].warning);
}

static const struct {
    const char *argv[6], *name;
    bool is_launcher;
} commands[] = {
    {{"./app", "mpirun"}, "app", false},
    {{"/usr/bin/mpiexec.hydra"}, "mpiexec.hydra", true},
    {{"python3", "-u", "-X", "dev", "dir/run.py"}, "run.py", false},
    {{"python", "-m", "mpi4py", "run.py", "x"}, "run.py", false},
    {{"python3.12", "-c", "srun"}, "python3.12", false},
    {{"python", "-m", "torch.distributed.run", "train.py"}, "torch.distributed.run", true},
    {{"python", "/venv/bin/torchrun"}, "torchrun", true},
};

UNIT_EACH(program_names, COUNT_OF(commands))
{
    struct process_names names = {0};
    process_names_add_command(arena, &names, commands[_i].argv);
    ck_assert_str_eq(names.programs.items[names.programs.count - 1], commands[_i].name);
    ck_assert_int_eq(rank_is_launcher(&names), commands[_i].is_launcher);
}

UNIT(marker_survives_any_text_and_tells_unset_from_empty)
{
    struct inherited_state before = {.host = "a:b %41 \xff",
                                     .local = UNKNOWN,
                                     .written = "",
                                     .cpus = "%"},
                           after;
    before.view.ordinal = 3;
    const char *text = inherited_state_encode(arena, before);
    ck_assert_ptr_null(strpbrk(text, " ,;\xff"));
    ck_assert_ptr_nonnull(strstr(text, ":ordinal=3:"));
    ck_assert(
        inherited_state_decode(arena, arena_printf(arena, "a-later-field=1:%s", text), &after));
    ck_assert_str_eq(after.host, before.host);
    ck_assert_str_eq(after.cpus, "%");
    ck_assert_str_eq(after.written, "");
    ck_assert(!after.original && after.local == UNKNOWN && after.view.ordinal == 3);
    ck_assert(
        !inherited_state_decode(arena, arena_strndup(arena, text, strlen(text) - 4), &after) &&
        !after.host);
}
