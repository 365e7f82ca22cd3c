"""Whoever else sets the list of GPUs wins: scripts, schedulers and other jobs, nested in any order."""
import os
import random
import shlex

import pytest
from harness import COMMAND, as_rank, only_system_mpich, settings

UNTIL_THREE_WORK = "'system=touch ready.$PPID; until [ $(ls ready.* | wc -l) = 3 ]; do sleep 0.01; done'"


def in_step(job, local, size, **more):
    return {"SLURM_JOB_ID": job, "SLURM_STEP_ID": 0, "SLURM_LOCALID": local, "SLURM_PROCID": local, "SLURM_NODEID": 0,
            "SLURM_STEP_NUM_TASKS": size, "SLURM_STEP_TASKS_PER_NODE": size, **more}


def inner_launcher(node, mpi):
    """Hydra fails if its input ends just as its ranks do."""
    if not (node.directory / "input").exists():
        os.mkfifo(node.directory / "input")
    return node.script("inner", f'exec {mpi.mpirun} "$@" <>input')


def random_job(node, dice, mpi, probe):
    """A command of up to six layers, and the list that the last of them to give one gave."""
    given, layers, launchers = set(range(4)), [], 0
    for number in range(dice.randint(2, 6)):
        kind = dice.choice(["run", "run", "script", "assign", "launcher", "launcher", "job", "rank"])
        subset = dice.sample(range(4), dice.randint(1, 3))
        listed = ",".join(map(str, subset))
        if kind == "run":
            layers.append([COMMAND, "run", "--method", dice.choice(["auto", "mask", "select"])])
        elif kind == "script":
            layers.append([node.script(f"plain{number}", dice.choice(['exec "$@"', '"$@"; exit $?']))])
        elif kind == "launcher" and launchers < 2:
            launchers += 1
            layers.append([inner_launcher(node, mpi), "-n", dice.randint(1, 3)])
        elif kind == "rank":
            layers.append([node.script(f"rank{number}", f'exec {probe} count "system=$(printf "%s " "$@")"')])
        elif kind == "assign":
            given = set(subset)
            layers.append([node.script(f"assign{number}", f"export CUDA_VISIBLE_DEVICES={listed}\n" +
                                       dice.choice(['exec "$@"', '"$@"; exit $?']))])
        elif kind == "job":
            given = set(subset)
            layers.append([node.script(f"job{number}", f"v=CUDA_VISIBLE; export SLURM_JOB_ID={number}\n"
                                                       f'exec env "$v"_DEVICES={listed} "$@"')])
    return [*(word for layer in layers for word in layer), probe, "everywhere"], given


@only_system_mpich  # which can run inside itself
@pytest.mark.parametrize("seed", range(8))
def test_no_rank_leaves_the_list_that_someone_else_last_gave_it(node, build, mpi, seed):
    node.use(mpi)
    dice = random.Random(seed)
    for _ in range(15):
        command, given = random_job(node, dice, mpi, build.probe())
        node.forget()
        node.run(mpi.mpirun, "-n", 2, *command).ok()
        used = {int(event["gpu"]) for event in node.events("work")}
        assert used and used <= given, shlex.join(map(str, command))


@only_system_mpich  # which can run inside itself
def test_each_ranks_script_confines_its_inner_launcher(node, build, mpi):
    script = node.script("outer", "export SIM_TAG=$MPI_LOCALRANKID CUDA_VISIBLE_DEVICES=$MPI_LOCALRANKID\n"
                                  f"{inner_launcher(node, mpi)} -n 2 {build.probe()} work")
    node.launch(mpi, 2, COMMAND, "run", script, LD_PRELOAD=None).silent()
    assert [node.gpus("work", tag=tag) for tag in "01"] == ["0 0", "1 1"]


@only_system_mpich  # which can run inside itself
def test_so_does_a_script_that_a_rank_starts_and_that_sets_the_list_to_what_it_was(node, build, mpi):
    node.use(mpi)
    script = node.script("task",
                         f"export CUDA_VISIBLE_DEVICES=1\n{inner_launcher(node, mpi)} -n 2 {build.probe()} work")
    assert node.run(build.probe(), "count", f"system={script}", **as_rank(1),
                    **settings(method="mask")).ok().lines == ["count 1"]
    assert node.gpus("work") == "1 1"


@only_system_mpich  # the quickest to start
def test_a_list_that_the_program_sets_later_counts_in_the_drivers_own_order(node, build, mpi):
    node.launch(mpi, 2, build.probe(mpi), "init", "list=0", "work", SIM_LAST_IS_FASTEST=1,
                **settings(context="lazy", map="2,1")).silent()
    assert node.gpus("work") == "3 3"


def test_state_from_a_writer_that_has_gone_counts_for_nothing(node, build):
    state = node.run(build.probe(), "work", "env=GPUAFFINITY_STATE", **as_rank(0)).out.strip().split("=", 1)[1]
    node.run(build.probe(), "work", CUDA_VISIBLE_DEVICES=0, GPUAFFINITY_STATE=state, **as_rank(2)).silent()
    assert node.gpus("work") == "0 0"


def test_tasks_that_slurm_bound_to_the_same_list_share_it_evenly(node, build):
    for local, listed in enumerate(["0,1", "2,3", "0,1", "2,3"]):
        node.hold(1, build.probe(), "work", "hold", CUDA_VISIBLE_DEVICES=listed,
                  **in_step(1, local, 4, SLURM_TRES_BIND="gres/gpu:closest"))
    assert sorted(node.gpus("work").split()) == list("0123")


def test_an_unknown_launcher_inside_a_step_does_not_make_every_rank_task_0(node, build, mpi):
    node.use(mpi)
    rank = f"{build.probe(mpi)} init work {UNTIL_THREE_WORK}"
    without_local_rank = "env -u OMPI_COMM_WORLD_LOCAL_RANK -u OMPI_COMM_WORLD_NODE_RANK -u MPI_LOCALRANKID"
    flags = "" if mpi.is_open_mpi else "-launcher fork -hosts localhost"
    starter = node.script("starter", f"exec {mpi.mpirun} {flags} -n 3 {without_local_rank} {rank}")
    node.run(starter, **in_step(1, 0, 1), OMPI_MCA_schizo="^slurm", OMPI_MCA_plm="^slurm", OMPI_MCA_ras="^slurm").ok()
    assert sorted(node.gpus("work").split()) == list("012")


@only_system_mpich  # the others may look for a PMIx server
def test_a_launcher_with_no_known_name_is_found_by_what_it_sets(node, build, mpi):
    node.use(mpi)
    rank = f"{build.probe(mpi)} init work {UNTIL_THREE_WORK}"
    starter = node.script("starter", f"for i in 0 1 2; do PMIX_RANK=$i {rank} & done; wait")
    node.run(starter, **in_step(1, 0, 1)).ok()
    assert sorted(node.gpus("work").split()) == list("012")


def test_the_only_task_of_a_flux_job_sees_every_gpu(node, build):
    node.env.update(FLUX_TASK_LOCAL_ID=0, FLUX_TASK_RANK=1, FLUX_JOB_SIZE=2, FLUX_JOB_NNODES=2)
    assert node.run(build.probe(), "count").ok().lines == ["count 4"]


def test_select_shows_each_rank_its_gpu_at_its_local_rank(node, build):
    for local in range(2):
        node.hold(1, build.probe(), "insist=4", "set=local", "work", "hold", **as_rank(local, 2), SIM_BUSY="0,1",
                  **settings(policy="first-free", method="select"))
    assert node.gpus("work") == "2 3"


@pytest.mark.parametrize("form", ["mask", "mask_gpu"])
def test_tasks_that_slurm_gave_masks_of_their_own_keep_them(node, build, form):
    node.run(build.probe(), "everywhere", CUDA_VISIBLE_DEVICES="2,3",
             **in_step(1, 1, 2, SLURM_TRES_BIND=f"gres/gpu:{form}:0x3,0xc")).silent()
    assert node.gpus("work") == "2+3"
