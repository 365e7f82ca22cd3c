"""The redirect under NVIDIA's runtimes and driver, with a second context in place of rank 1's GPU."""
from functools import partial

import pytest
from harness import EACH_RUNTIME, PROGRAMS, RUNTIMES, as_rank, settings
from posed_node import WITHOUT_PEERS, posed, with_second_context
from real_libraries import EACH_USE, FOR_NCCL, USES, results_of

ONE_IS_MOVED = ["primary 0", "primary 1"]


@pytest.fixture
def redirected(node, build):
    return lambda *argv, **variables: node.run(*argv, **with_second_context(build), **WITHOUT_PEERS, **variables)


@EACH_RUNTIME
def test_each_runtime(node, build, redirected, runtime):
    steps = [build.probe(None, runtime), *"check set=0 same=0 work copy=0 pool=0 pointer driver_device active=0 "
             "set=0 thread work device primary".split()]
    heard = ["pointer 0", "device 0", "active 1", "device 0"]
    assert redirected(*steps).warned(times=0).lines == [*heard, "primary 0"]
    assert node.run(*steps, LD_PRELOAD=None).ok().lines == [*heard, "primary 1"]


@EACH_RUNTIME
def test_a_runtime_that_starts_after_the_redirect_and_then_hears_of_the_ranks_gpu(node, build, redirected, runtime):
    second = build.probe_library(runtime)
    steps = [build.probe(None, RUNTIMES[-1]), *"set=0 second=bus=0 second=pointer primary".split()]
    bus, *rest = redirected(*steps, PROBE_SECOND=second).warned(times=0).lines
    assert rest == ["pointer 0", "primary 0"]
    assert int(bus[4:], 16) ^ 1 == int(node.run(*steps, PROBE_SECOND=second, LD_PRELOAD=None).lines[0][4:], 16)


@EACH_RUNTIME
@pytest.mark.parametrize("steps, primary", [("work", 0), ("reset set=0 work", 1)], ids=["unnamed", "named"])
def test_work_with_no_device_named_is_told_from_a_request(node, build, runtime, steps, primary):
    """On an exclusive GPU, and with no peer to give proof."""
    result = node.run(build.probe(None, runtime), "check", *steps.split(), "primary", **with_second_context(build),
                      **as_rank(1, 2), SIM_EXCLUSIVE="0,1")
    assert result.warned(times=0).lines == [f"primary {primary}"]


@pytest.mark.parametrize("linking", ["static", "shared"])
def test_kernels_graphs_threads_cublas_and_cufft(node, build, mpi, linking):
    program = build("zero", "-cudart", linking, PROGRAMS / "device_0.cu", "-lcublas", "-lcufft", compiler=["nvcc"])
    for variables, primaries in (with_second_context(build), ONE_IS_MOVED), (posed(build), ["primary 1"] * 2), (
            {"LD_PRELOAD": None}, ["primary 1"] * 2):
        result = node.launch(mpi, 2, program, **variables)
        assert (result.out.count(" 499500\n"), results_of(result)[1]) == (8, primaries)


@EACH_USE
def test_a_real_library_gives_the_same_under_the_redirect_and_under_a_fold(node, build, mpi, python_with, use):
    command = [python_with(USES[use]), PROGRAMS / "libraries.py", use]
    run = partial(node.launch, mpi, 2, **FOR_NCCL, **settings(context="always" if use == "after_mpi" else None))
    expected, _ = results_of(run(*command, LD_PRELOAD=None))
    assert len(expected) == 2
    assert results_of(run("sh", "-c", f'exec "$@" ${mpi.rank_variable}', "sh", *command, **posed(build)))[0] == expected
    redirected = run(*command, **with_second_context(build))
    if use == "nccl":  # which hears the true number 1, while its runtime counts one device
        assert redirected.status and "Cuda failure 'invalid device ordinal'" in redirected.err
    else:
        assert results_of(redirected) == (expected, ONE_IS_MOVED)
