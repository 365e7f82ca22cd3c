"""NVIDIA's own MPS. No client is killed, and no setting of the GPU is changed."""
from pathlib import Path

import pytest
from harness import COMMAND, PROGRAMS, Result, need, settings
from mps_by_hand import daemon_by_hand, leaving_no_mps

SOURCE, CLIENT = PROGRAMS / "local_rank.cu", "sum 499500, under MPS"


@pytest.fixture(autouse=True)
def leaves_nothing(node):
    need("nvidia-cuda-mps-control")
    before = set(Path("/tmp").glob("gpuaffinity-mps-*"))
    node.env["CUDA_VISIBLE_DEVICES"] = 0
    with leaving_no_mps():
        yield
    assert set(Path("/tmp").glob("gpuaffinity-mps-*")) <= before


@pytest.fixture
def program(build):
    return build("static", SOURCE, compiler=["nvcc"])


def test_conformance(node, build):
    assert node.run(build.program("mps_conformance.c", "-l:libcuda.so.1"), LD_PRELOAD=None).ok().out == "conforms\n"


@pytest.mark.parametrize("through", [[], [COMMAND, "run"]], ids=["library", "run"])
@pytest.mark.parametrize("method", ["mask", "select"])
def test_ranks_that_share_the_gpu_are_clients(node, mpi, program, through, method):
    result = node.launch(mpi, 4, *through, program, 0, **settings(mps="auto", method=method, report="json"))
    assert result.warned(times=0).lines == [CLIENT] * 4
    assert [report["mps"] for report in result.reports] == ["started"] * 4


def test_no_daemon_unasked_or_for_a_rank_alone(node, mpi, program):
    assert node.launch(mpi, 2, program, 0).ok().lines == ["sum 499500"] * 2
    assert node.launch(mpi, 1, program, 0, **settings(mps="auto")).ok().lines == ["sum 499500"]


def test_programs_in_a_row_and_an_ensemble(node, mpi, program):
    script = node.script("steps", f"for i in 1 2 3 4; do {program} 0 || exit; done")
    assert node.launch(mpi, 2, script, **settings(mps="auto")).warned(times=0).lines == [CLIENT] * 8
    ensemble = node.script("ensemble", f"for i in 1 2 3; do env MPI_LOCALRANKID=0 {program} & done; wait")
    assert node.command("run", "--mps=always", ensemble).warned(times=0).lines == [CLIENT] * 3


@pytest.mark.parametrize("inherited", ["0", None])
def test_someone_elses_daemon_is_used(node, mpi, program, inherited):
    with daemon_by_hand(node) as variables:
        result = node.launch(mpi, 2, program, 0, CUDA_VISIBLE_DEVICES=inherited, **variables,
                             **settings(mps="auto", report="json"))
    assert result.warned(times=0).lines == [CLIENT] * 2
    assert [(report["mps"], report["gpus"][0]["uuid"]) for report in result.reports] == [("found", node.uuid(0))] * 2


def test_dynamic_parallelism_fails_under_mps_alone(node, build, mpi):
    program = build("nested", "-DNESTED", "-rdc=true", "-arch=native", SOURCE, compiler=["nvcc"])
    assert node.launch(mpi, 2, program, 0).ok().lines == ["sum 499500"] * 2
    assert "gives 811" in node.launch(mpi, 1, program, 0, **settings(mps="always")).err


@pytest.mark.parametrize("mps", ["keep", "auto"])
def test_the_selftest_passes_as_two_ranks(node, mpi, mps):
    with leaving_no_mps():
        (answer,) = node.launch(mpi, 2, COMMAND, "selftest", "--json", "--mps", mps, LD_PRELOAD=None).ok().reports
    assert answer["passed"] and all(rank["pci"] == rank["meant_pci"] for rank in answer["ranks"])
    assert answer["ranks"][0]["reads"][1] > 0


POOL = """
import multiprocessing, cupy
def work(_):
    return int(cupy.arange(4).sum())
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(3, maxtasksperchild=1) as pool:
        print(*pool.map(work, range(3), chunksize=1))
"""


def test_separate_runs_and_a_pool_wait_and_share_a_daemon(node, mpi, python_with):
    run = [COMMAND, "run", "--max-per-gpu=2", "--mps=auto", "--mps-share=25", "--report=json", python_with("cupy")]
    script = "import cupy; cupy.arange(4).sum(); print(cupy.cuda.runtime.deviceGetAttribute(133, 0))"
    with leaving_no_mps():
        runs = [node.start(*run, "-c", script, LD_PRELOAD=None) for _ in range(5)]
        results = [Result(0, *process.communicate()) for process in runs]
        assert node.run(*run, node.write("pool.py", POOL), LD_PRELOAD=None).warned(times=0).lines == ["6 6 6"]
    assert [(result.lines, result.reports[0]["mps_share"]) for result in results] == [(["1"], 25)] * 5
    assert sum(result.reports[0]["waited_seconds"] > 0.2 for result in results) == 3
