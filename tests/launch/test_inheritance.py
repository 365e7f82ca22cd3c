"""What a child inherits when it starts with a list of its own, an old environment, or by MPI_Comm_spawn."""

import pytest
from harness import only_for, only_system_mpich, settings
from working_jobs import FORMS, SPREAD, Job


def worker(build, environment):
    return f"__import__('subprocess').run(['{build.probe()}', 'work', 'count'], env={environment})"


@only_system_mpich
@pytest.mark.parametrize("form", FORMS)
def test_a_list_that_a_rank_gives_its_child_holds_whole(node, build, mpi, form):
    job = Job("init child", "", name="python3", ranks=2, python={"child": worker(
        build, "dict(os.environ, CUDA_VISIBLE_DEVICES='2,3')")})
    result = job.launch(node, build, mpi, form, **settings(report="json")).warned(times=0)
    assert (node.gpus("work"), result.lines, len(result.reports)) == ("2 2", ["count 2"] * 2, 2)


@only_system_mpich
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("method", ["mask", "select"])
def test_a_child_with_an_old_copy_of_the_environment_keeps_its_ranks_gpu(node, build, mpi, form, method):
    job = Job("init work child barrier", "", name="python3", python={"child": worker(
        build, "dict(os.environ, SIM_TAG='child')")})
    result = job.launch(node, build, mpi, form, **settings(report="json", policy="first-free", method=method))
    ranks = [str(report["gpus"][0]["index"]) for report in result.warned(times=0).reports]
    assert node.gpus("work", mpi, "child").split() == ranks and sorted(ranks) == SPREAD.split()


# Debian's MPICH 4.0 cannot spawn, with or without the library.
@only_for(lambda mpi: mpi.is_open_mpi or mpi.prefix)
def test_spawned_workers_that_are_told_their_device_have_one_context_each(node, build, mpi):
    node.launch(mpi, 1, build.probe(mpi, "static"), "init", "spawn=3", PROBE_WORKER_STEP="set=1",
                **settings(method="select")).silent()
    assert sorted(node.gpus("context").split()) == ["0", "1", "1", "1"]


@only_system_mpich
def test_so_does_that_of_a_rank_with_many_open_files(node, build, mpi):
    job = Job("files init work child barrier", "", name="python3", python={
        "files": "[os.dup(1) for _ in range(200)]", "child": worker(build, "dict(os.environ, SIM_TAG='child')")})
    job.launch(node, build, mpi, "preload", **settings(policy="first-free", method="mask")).warned(times=0)
    work = [(event["PMI_RANK"], event["gpu"]) for event in node.events("work")]
    assert (len(work), len(set(work))) == (8, 4)
