"""threads and %c with real OpenMP runtimes, and cpus = numa and cards on made-up and recorded nodes."""
import os
from pathlib import Path

import pytest
from harness import COMMAND, as_rank, need_locality, runtime_flags, settings
from topologies import RECORDINGS, Recording, addresses, made_up, numbers

RUN = [COMMAND, "run"]


@pytest.fixture(autouse=True)
def with_locality():
    need_locality()


@pytest.fixture(params=["gcc", "clang"])
def program(request, node, build):
    """With this machine's CPUs 0 and 1 as the cores of two sockets, whose GPUs are in reverse."""
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("this needs CPUs 0 and 1")
    if request.param == "clang" and not list(Path("/usr/lib").glob("llvm-*/lib/libomp.so")):
        pytest.skip("LLVM's OpenMP runtime is not installed")
    node.wrapper = ["taskset", "-c", "0,1"]
    node.env.update(settings(threads="cores"), SIM_GPUS=2, SIM_PCI=addresses(2), KMP_TOPOLOGY_METHOD="flat",
                    HWLOC_XMLFILE=node.write("node.xml", made_up([1, 0], cores=1, threads=1)))
    return build.program("threads.c", "-fopenmp", *runtime_flags("13"), compiler=request.param, name=request.param)


@pytest.mark.parametrize("rank, variables, expected", [
    (as_rank(0, 1), settings(threads="cpus"), ["0,", "1,"]), (as_rank(0, 2), {}, ["0,1,"]),
    (as_rank(0, 2), settings(cpus="near"), ["1,"]), (as_rank(1, 4), settings(cpus="near"), ["0,"]),
    (as_rank(0, 1), {"OMP_PLACES": "{0,1}"}, ["0,1,"] * 2), (as_rank(0, 2), {"OMP_NUM_THREADS": 3}, ["0,1,"] * 3),
    (as_rank(0, 1), {"OMP_PROC_BIND": "false"}, ["0,1,"] * 2)], ids=str)
def test_the_threads_that_really_run(node, program, rank, variables, expected):
    result = node.run(*RUN, "--report=json", program, **rank, **variables).warned(times=0)
    assert sorted(result.lines) == expected
    assert result.reports[0]["threads"] == (None if "OMP_NUM_THREADS" in variables else len(expected))
    assert numbers(result.reports[0]["affinity"]) == numbers(",".join(line.rstrip(",") for line in expected))


@pytest.mark.parametrize("early", ["", "early"])
def test_a_runtime_that_has_started_gives_a_warning_whose_cure_works(node, program, early):
    result = node.run(program, early, **as_rank(0, 2))
    if program.name == "clang" and not early:
        assert result.warned(times=0).lines == ["0,1,"]
    else:
        assert len(result.warned("OpenMP runtime has read", "gpuaffinity run").lines) == 2
    assert node.run(*RUN, program, early, **as_rank(0, 2)).warned(times=0).lines == ["0,1,"]


def plan(node, xml, ranks, *flags):
    return node.command("plan", "-n", ranks, "--topology", xml, "--json", *flags).warned(times=0).reports


@pytest.mark.parametrize("ranks, flags, cores, cpus", [
    (4, [], 4, 8), (4, ["--cpus=near"], 4, 8), (8, ["--cpus=numa"], 2, 4), (3, ["--cpus=0-7:8-11:8-11"], 8, 8),
    (4, ["--rank-cpus=0-7,16-23:8-15,24-31"], 4, 8), (4, ["--rank-cpus=0,16:1,17:2,18:3,19"], 1, 2),
    (64, ["--cpus=near"], 1, 1), (1, ["--max-per-gpu=2"], 2, 4),
    (1, ["--max-per-gpu=2", "--cpus=near", "--method=mask"], 2, 4)], ids=str)
def test_cores_are_divided_among_those_that_share_them(node, ranks, flags, cores, cpus):
    xml = node.write("node.xml", made_up([0, 0, 1, 1], cores=8))
    assert [plan(node, xml, ranks, *flags, "--threads", unit)[0]["threads"] for unit in ("cores", "cpus")] == [
        cores, cpus]
    shown = node.command("plan", "-n", ranks, "--topology", xml, *flags, "--export", "N=%c P=%%c").out
    assert f"rank 0: N={cores} P=%c" in shown


def test_a_count_of_cores_in_an_export_loads_the_topology(node):
    result = node.run(*RUN, "--export", "N=%c", "printenv", "N", **as_rank(0, 10000))
    assert result.warned(times=0).lines == ["1"]


def test_whole_numa_nodes(node):
    xml = node.write("node.xml", made_up([3, 3, 1, 1], domains=2, cores=2, threads=1))
    assert [report["cpus"] for report in plan(node, xml, 6, "--cpus=numa", "--cpu-ranks=last:2")] == [
        "6-7", "6-7", "2-3", "2-3", "6-7", "6-7"]
    assert plan(node, xml, 2, "--cpus=numa", "--map=0+2,1")[0]["cpus"] == "2-3,6-7"


@pytest.mark.parametrize("nics, expected", [([0, 0, 1, 1], [[0, 1], [2, 3]]), ([0, 1], [[0], [1]]), ([], [[], []])])
def test_a_card_for_each_of_a_ranks_gpus(node, nics, expected):
    xml = node.write("node.xml", made_up([0, 0, 1, 1], [(numa, "ib") for numa in nics]))
    assert [report["nics"] or [] for report in plan(node, xml, 2, "--nic=near", "--gpus-per-rank=2")] == [
        [f"mlx5_{card}" for card in cards] for cards in expected]
    live = node.run(*RUN, "--nic=near", "--gpus-per-rank=2", "printenv", "UCX_NET_DEVICES", **as_rank(1, 2),
                    HWLOC_XMLFILE=xml, SIM_PCI=addresses(4))
    assert live.out.strip() == ",".join(f"mlx5_{card}:1" for card in expected[1])


@pytest.mark.parametrize("xml", [path for path in RECORDINGS if len(Recording(path).gpus) > 1], ids=lambda p: p.name)
def test_on_a_recorded_node(node, xml):
    recording = Recording(xml)
    count = len(recording.gpus)
    singles = plan(node, xml, count, "--cpus=numa", "--nic=near", "--threads=cores")
    for report in singles:
        cpus = numbers(report["cpus"])
        assert cpus >= recording.gpus[report["gpus"][0]["pci"]]
        sharers = sum(bool(cpus & numbers(other["cpus"])) for other in singles)
        assert report["threads"] == max(1, sum(core <= cpus for core in recording.cores) // sharers)
    for pair, report in enumerate(plan(node, xml, count // 2, "--nic=near", "--gpus-per-rank=2")):
        assert set(report["nics"] or []) == {
            card for one in singles[2 * pair:2 * pair + 2] for card in one["nics"] or []}


def test_the_report_in_text_names_cores_and_threads(node, program):
    result = node.run(*RUN, "--report=text", "--cpus=near", program, **as_rank(0, 2)).warned(times=0)
    assert result.lines == ["1,"] and ", CPUs 1, 1 OpenMP thread\n" in result.err


def test_plan_says_that_the_users_threads_stay(node):
    out = node.command("plan", "-n", 2, "--threads=cores", "--env", "OMP_NUM_THREADS=3").ok().out
    assert "not in force: OMP_NUM_THREADS is set" in " ".join(out.split())
