"""In an interpreter the context waits for its first user, under each kind of MPI."""
import sys

import pytest
from harness import only_system_mpich, settings
from working_jobs import FORMS, SPREAD, Job

NONE = "none none none none"


def python(steps, **more):
    return Job(steps, "", name="python3", **more)


@pytest.mark.parametrize("kind, seen, ready", [(None, NONE, None), ("asks", SPREAD, True), ("starts", SPREAD, True)])
def test_the_context_is_there_if_mpi_asks(node, build, mpi, kind, seen, ready):
    result = python("init check work").launch(node, build, mpi, "preload", SIM_MPI=kind, **settings(report="json"))
    assert [report["context_ready"] for report in result.warned(times=0).reports] == [ready] * 4
    assert (node.gpus("mpi", mpi), node.gpus("context", mpi), node.gpus("work", mpi)) == (seen, SPREAD, SPREAD)


@only_system_mpich
def test_a_job_that_never_uses_cuda_never_starts_the_driver(node, build, mpi):
    result = python("init").launch(node, build, mpi, "preload", **settings(report="json")).warned(times=0)
    assert (len(result.reports), node.events("init"), node.events("context")) == (4, [], [])


@only_system_mpich
@pytest.mark.parametrize("steps", ["init", "init dead"])
def test_always_makes_it_first_whatever_the_script_says(node, build, mpi, steps):
    python(steps).launch(node, build, mpi, "preload", **settings(context="always")).silent()
    assert node.gpus("mpi", mpi) == SPREAD


@only_system_mpich
@pytest.mark.parametrize("form", FORMS)
def test_a_list_that_any_module_sets_after_mpi_wins(node, build, mpi, form):
    python("init check import set=0 work").launch(node, build, mpi, form, **settings(map="3,2,1,0")).silent()
    node.expect(SPREAD, mpi, before_mpi=False)


@only_system_mpich
def test_also_in_a_module_that_a_profiler_runs(node, build, mpi):
    python("init check list=local set=0 work").command(node, build, mpi)
    node.launch(mpi, 4, sys.executable, "-m", "cProfile", "-o", "/dev/null", "-m", "app").silent()
    node.expect(SPREAD, mpi, before_mpi=False)


@only_system_mpich
@pytest.mark.parametrize("steps", ["list=local init check work", "count init"])
def test_a_list_or_a_driver_from_before_mpi_gets_its_context(node, build, mpi, steps):
    python(steps).launch(node, build, mpi, "preload", SIM_MPI="asks").warned(times=0)
    assert node.gpus("mpi", mpi) == SPREAD


@only_system_mpich
def test_a_driver_api_program_finds_its_context_current(node, build, mpi):
    use = "d = ctypes.CDLL('libcuda.so.1'); " \
        "assert d.cuInit(0) == d.cuMemAlloc_v2(ctypes.byref(ctypes.c_void_p()), 8) == 0"
    python("init use", python={"use": use}).launch(node, build, mpi, "preload").silent()
    node.expect(SPREAD, mpi, before_mpi=False)
