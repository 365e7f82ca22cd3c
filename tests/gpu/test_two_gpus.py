"""The default on a node with two or more real GPUs of one model."""
from functools import partial

import pytest
from harness import EACH_RUNTIME, PROGRAMS, real_gpu_count, settings
from real_libraries import EACH_USE, FOR_NCCL, USES, results_of


@pytest.fixture(autouse=True)
def two_gpus(node):
    if real_gpu_count() < 2:
        pytest.skip("no real GPU beside the first")
    node.env.update(CUDA_VISIBLE_DEVICES="0,1", CUDA_DEVICE_ORDER="PCI_BUS_ID")


def addresses(result):
    return {line for line in result.lines if line.startswith("address")}


@EACH_RUNTIME
@pytest.mark.parametrize("steps", ["work address=current", "set=0 same=0 flags copy=0 reset set=0 work address=0"])
def test_ranks_that_never_pick_or_pick_0_are_spread(node, build, mpi, runtime, steps):
    result = node.launch(mpi, 2, build.probe(mpi, runtime), "init", "check", *steps.split(), "primary").warned(times=0)
    assert len(addresses(result)) == 2 and {"primary 0", "primary 1"} <= set(result.lines)


@EACH_RUNTIME
def test_an_order_of_its_own_stands(node, build, mpi, runtime):
    result = node.launch(mpi, 2, build.probe(mpi, runtime), "init", "set=reversed", "work", **settings(report="json"))
    assert {line["rank"]: line["gpus"][0]["index"] for line in result.ok().reports} == {0: 1, 1: 0}


@pytest.mark.parametrize("linking", ["static", "shared"])
def test_kernels_graphs_threads_and_cublas(node, build, mpi, linking):
    program = build("zero", "-cudart", linking, PROGRAMS / "device_0.cu", "-lcublas", "-lcufft",
                    compiler=["nvcc"])
    result = node.launch(mpi, 2, program).warned(times=0)
    assert result.out.count(" 499500\n") == 8 and len(addresses(result)) == 2 and "primary 0" in result.lines


@EACH_USE
def test_real_libraries(node, mpi, python_with, use):
    run = partial(node.launch, mpi, 2, python_with(USES[use]), PROGRAMS / "libraries.py", use, **FOR_NCCL)
    assert results_of(run()) == (results_of(run(LD_PRELOAD=None))[0], ["primary 0", "primary 1"])
