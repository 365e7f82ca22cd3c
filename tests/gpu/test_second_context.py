"""The redirect under NVIDIA's runtimes and driver, with a second context in place of the rank's other GPU."""
import pytest
from harness import EACH_RUNTIME, PROGRAMS
from posed_node import with_second_context

SUMS = ["kernel 499500", "graph 499500", "thread 499500"]


@pytest.fixture
def rank_1(node, build):
    return lambda *argv: node.run(*argv, **with_second_context(build)).warned(times=0)


@EACH_RUNTIME
def test_each_runtime(node, build, rank_1, runtime):
    steps = [build.probe(None, runtime),
             *"check set=0 same=0 work copy=0 pool=0 pointer set=0 thread work primary".split()]
    assert rank_1(*steps).lines == ["pointer 0", "primary 0"]
    assert node.run(*steps, LD_PRELOAD=None).ok().lines == ["pointer 0", "primary 1"]


@pytest.mark.parametrize("linking", ["static", "shared"])
def test_kernels_graphs_threads_and_cublas(build, rank_1, linking):
    program = build("zero", "-cudart", linking, PROGRAMS / "device_0.cu", "-lcublas", compiler=["nvcc"])
    assert rank_1(program).lines[:4] == [*SUMS, "primary 0"]


@pytest.mark.parametrize("framework", ["torch", "cupy"])
def test_frameworks(python_with, mpi, rank_1, framework):
    result = rank_1(python_with(framework), PROGRAMS / "device_0.py", framework, "with-one-gpu")
    assert result.out == f"{[(1000, 0, True)] * 2}, primary 0\n"
