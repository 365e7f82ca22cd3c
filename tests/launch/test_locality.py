"""Locality: plans for made-up and recorded nodes, and the kernel's view of live ranks."""
import collections
import os
import random
import shutil
from pathlib import Path

import pytest
from harness import COMMAND, LIBRARY, as_planned, as_rank, need_locality, runtime_flags, settings
from topologies import RECORDINGS, Recording, addresses, made_up, numbers

NEAR = ["--cpus", "near", "--memory", "near", "--nic", "near"]


@pytest.fixture(autouse=True)
def with_hwloc():
    need_locality()


def plan(node, xml, ranks, *flags):
    path = xml if isinstance(xml, Path) else node.write("node.xml", xml)
    return node.command("plan", "-n", ranks, "--topology", path, *flags)


def column(result, field):
    return [report["gpus"][0]["index"] if field == "gpu" else report[field] for report in result.ok().reports]


def check_plans(node, path):
    truth = Recording(path)
    count = len(truth.gpus)
    for policy in ("local-rank", "block", "first-free", "nearest"):
        for ranks in {1, max(1, count - 1), max(1, count // 2), count, 2 * count, 3 * count}:
            reports = plan(node, path, ranks, "--json", "--policy", policy, "--method=mask", *NEAR).ok().reports
            places = [report["gpus"][0]["pci"] for report in reports]
            loads = [places.count(pci) for pci in truth.gpus]
            assert sum(loads) == ranks and max(loads) - min(loads) <= 1
            for report, pci in zip(reports, places):
                cpus, local = numbers(report["cpus"]), truth.gpus[pci]
                assert report["gpus"][0]["index"] == sorted(truth.gpus).index(pci)
                assert cpus <= local and all(core <= cpus or not core & cpus for core in truth.cores)
                assert report["warnings"] == []
                rivals = sum(bool(truth.gpus[other] & local) for other in places)
                if rivals <= sum(core <= local for core in truth.cores):
                    assert sum(bool(numbers(other["cpus"]) & cpus) for other in reports) == 1


def check_fill(node, path):
    truth = Recording(path)
    count = len(truth.gpus)
    for ranks in {max(1, count // 2), count, 2 * count, 3 * count, len(truth.cores), 2 * len(truth.cores)}:
        near, filled = (plan(node, path, ranks, "--json", "--method=mask", "--cpus", cpus).ok().reports
                        for cpus in ("near", "fill"))
        local = [truth.gpus[report["gpus"][0]["pci"]] for report in filled]
        shares = [numbers(report["cpus"]) for report in filled]
        assert set().union(*shares) >= set().union(*(numbers(report["cpus"]) for report in near))
        assert all(share <= set().union(*(socket for socket in truth.sockets if socket & own))
                   for share, own in zip(shares, local))
        for socket in truth.sockets if all(any(own <= socket for socket in truth.sockets) for own in local) else []:
            here = [share for share in shares if share & socket]
            assert not here or set().union(*here) == socket
            if len(here) <= sum(core <= socket for core in truth.cores):
                assert sum(map(len, here)) == len(socket) * bool(here)
        for share, own in zip(shares, local):
            assert share & own or local.count(own) > sum(core <= own for core in truth.cores)


@pytest.mark.parametrize("path", RECORDINGS or [None], ids=lambda path: path.stem if path else "")
def test_recorded_nodes(node, path):
    if not path:
        pytest.skip("TEST_TOPOLOGIES names no directory of recorded nodes")
    drawing = plan(node, path, 32, *NEAR).ok().lines
    if Recording(path).gpus:
        check_plans(node, path)
        check_fill(node, path)
        assert max(map(len, drawing)) <= 80
    else:
        assert "32 ranks on 0 GPUs" in drawing[0]


@pytest.mark.parametrize("path", [path for path in RECORDINGS if path.stem in ("turin-h200", "rzansel")] or [None])
def test_recorded_traps_of_cards_and_memory(node, path):
    if not path:
        pytest.skip("TEST_TOPOLOGIES lacks turin-h200.xml and rzansel.xml")
    result = plan(node, path, 4, "--json", *NEAR)
    assert (column(result, "numa"), [int(nics[0][-1]) for nics in column(result, "nics")]) == {
        "turin-h200": (["1", "2", "6", "7"], [0, 3, 4, 5]),
        "rzansel": (["0", "0", "8", "8"], [0, 1, 2, 3])}[path.stem]


@pytest.mark.parametrize("seed", range(12))
def test_random_nodes(node, seed):
    dice = random.Random(seed)
    sockets, cores = dice.randint(1, 4), dice.randint(1, 9)
    gpus = [dice.choice([*range(sockets)] + [None] * (seed % 3 == 0)) for _ in range(dice.randint(1, 8))]
    allowed = dice.sample(range(2 * sockets * cores), dice.randint(1, 2 * sockets * cores)) if seed % 2 else None
    check_plans(node, node.write("node.xml", made_up(gpus, [(0, "ib")], sockets, cores, allowed=allowed)))


@pytest.mark.parametrize("seed", range(12))
def test_fill_on_random_nodes(node, seed):
    dice = random.Random(seed)
    sockets, domains = dice.randint(1, 2), dice.choice([1, 2, 4])
    gpus = [dice.randrange(sockets * domains) for _ in range(dice.randint(1, 8))]
    check_fill(node, node.write("node.xml", made_up(gpus, sockets=sockets, domains=domains, cores=dice.randint(1, 6))))


def test_plan_counts_cores_and_names_fill_where_near_leaves_half_idle(node):
    epyc = made_up([3, 1, 7, 5], domains=4, cores=6)
    assert "24 idle and 24 shared, of 48; cpus = fill" in plan(node, epyc, 48, "--cpus=near").ok().out
    assert "0 idle and 0 shared, of 48\n" in plan(node, epyc, 48, "--cpus=fill").ok().out
    whole = plan(node, epyc, 4, "--cpus=fill", "--memory=local", "--json")
    assert (column(whole, "numa"), column(whole, "warnings")) == (["2-3", "0-1", "6-7", "4-5"], [[]] * 4)


def test_slow_cards_are_passed_over_and_a_rank_with_no_gpu_gets_one_too(node):
    xml = made_up([0, 1], [(0, "ib", 3.9), (0, "eth", 63), (1, "eth", 63)])
    result = plan(node, xml, 3, "--json", "--nic=near", "--cpu-ranks=2", "--rank-cpus", "0:4:5")
    assert column(result, "nics") == [["mlx5_1"], ["mlx5_2"], ["mlx5_2"]]


def test_a_nodes_only_rank_keeps_the_cores_of_every_gpu_that_it_sees(node):
    assert column(plan(node, made_up([0, 1], threads=1), 1, "--json", "--cpus=near"), "cpus") == ["0-7"]


def test_a_node_wired_in_reverse_before_and_after(node):
    reverse, bound = made_up([1, 1, 0, 0]), ["--rank-cpus", "0-1:2-3:4-5:6-7"]
    before = plan(node, reverse, 4, *bound, "--json")
    assert all("far from GPU" in note and "policy = nearest" in note for note, in column(before, "warnings"))
    assert "rank 3: runs on NUMA node 1, far from GPU 3" in plan(node, reverse, 4, *bound).ok().out
    nearest = plan(node, reverse, 4, *bound, "--json", "--policy", "nearest")
    assert (column(nearest, "gpu"), column(nearest, "warnings")) == ([2, 3, 0, 1], [[]] * 4)
    moved = plan(node, reverse, 4, *bound, "--json", *NEAR)
    assert column(moved, "cpus") == ["4-5,12-13", "6-7,14-15", "0-1,8-9", "2-3,10-11"]
    assert column(moved, "numa") == ["1", "1", "0", "0"]


def test_six_gpus_share_fewer_cards_and_infiniband_comes_first(node):
    xml = made_up([0, 0, 0, 1, 1, 1], [(0, "ib"), (0, "ib"), (1, "eth"), (1, "ib")], cores=6)
    cards = column(plan(node, xml, 12, "--json", *NEAR), "nics")
    assert collections.Counter(card for card, in cards) == {"mlx5_0": 3, "mlx5_1": 3, "mlx5_3": 6}


def test_a_restricted_cpuset_is_never_left(node):
    result = plan(node, made_up([0, 1], allowed=[0, 1, 2, 3]), 2, "--json", *NEAR)
    assert (column(result, "cpus"), column(result, "numa")) == (["0-1", "2-3"], ["0", "0"])


def test_with_no_locality_everything_is_equally_near(node):
    result = plan(node, made_up([None] * 4), 4, "--json", "--policy", "nearest", "--rank-cpus", "7:0", *NEAR)
    assert (column(result, "gpu"), column(result, "warnings")) == ([0, 1, 2, 3], [[]] * 4)
    assert column(result, "cpus") == ["0-1,8-9", "2-3,10-11", "4-5,12-13", "6-7,14-15"]


def test_entries_per_local_rank_repeat(node):
    result = plan(node, made_up([0, 1], [(0, "ib"), (1, "ib")]), 3, "--json", "--cpus", "0-1, 8 : 4", "--memory",
                  "0-1:1", "--nic", "mlx5_1,mlx5_0:mlx5_1")
    assert [column(result, field) for field in ("cpus", "numa", "nics")] == [
        ["0-1,8", "4", "0-1,8"], ["0-1", "1", "0-1"], [["mlx5_1", "mlx5_0"], ["mlx5_1"], ["mlx5_1", "mlx5_0"]]]


def test_the_drawing(node):
    assert plan(node, made_up([1, 0], [(1, "ib")], cores=2), 3, "--cpus", "near", "--mps=keep").ok().out.endswith("""
Socket 0
`-- NUMA node 0: 2 cores, CPUs 0-1,4-5
      on these cores: rank 1
      GPU 1  0000:11:00.0  rank 1
Socket 1
`-- NUMA node 1: 2 cores, CPUs 2-3,6-7
      on these cores: ranks 0,2
      GPU 0  0000:10:00.0  ranks 0,2
      card   0000:80:00.0  mlx5_0 (InfiniBand)
""")
    assert max(map(len, plan(node, made_up([0, 1] * 8, cores=64), 1000, *NEAR).ok().lines)) <= 80


@pytest.mark.parametrize("flags, words", [
    (["--cpus", "0:16"], ["--cpus", "no CPU 16", "0-15"]),
    (["--memory", "2"], ["no NUMA node 2", "0-1"]),
    (["--nic", "mlx5_7"], ["'mlx5_7'", "use mlx5_0"]),
    (["--rank-cpus", "99"], ["--rank-cpus", "no CPU 99"]),
    (["--rank-cpus", "a"], ["--rank-cpus", "0-15:16-31"]),
    (["--gpus", "3"], ["--gpus", "0 to 2"]),
], ids=str)
def test_a_list_that_names_what_is_not_there(node, flags, words):
    plan(node, made_up([0, 1], [(0, "ib")]), 2, *flags).stopped(*words)


def test_bad_xml(node):
    good = made_up([0, 1], [(0, "ib")])
    plan(node, node.directory / "absent.xml", 2).stopped("absent.xml", "No such file", "lstopo")
    plan(node, node.directory, 2).stopped("Is a directory")
    plan(node, good.replace('version="2.0"', 'version="3.0"'), 2).stopped("too new", "v2")
    for damaged in ["", "not xml", *(good[:end] for end in range(40, len(good) - 30, 331))]:
        plan(node, damaged, 2).stopped("damaged")
    dice = random.Random(1)
    for _ in range(150):
        start = dice.randrange(len(good))
        result = plan(node, good[:start] + good[start + dice.randint(1, 40):], 2, *NEAR)
        assert result.status == 0 or result.stopped("node.xml")


@pytest.fixture
def live(node):
    """Two one-core sockets over CPUs 0 and 1, with their GPUs in reverse."""
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("CPUs 0 and 1 are not both available")
    xml = made_up([1, 0], [(0, "ib"), (1, "ib")], cores=1, threads=1)
    node.env.update(HWLOC_XMLFILE=node.write("live.xml", xml), SIM_GPUS=2, SIM_PCI=addresses(2))
    return node


def test_the_library_moves_every_thread_off_the_launchers_core(live, build):
    for local, cpu in ((0, 1), (1, 0)):
        result = live.run("taskset", "-c", local, build.probe(), "sleeper", "sleeper", "thread", "work", "threads",
                          **as_rank(local, 2), **settings(cpus="near")).warned(times=0)
        assert result.lines == [f"thread {cpu}"] * 4


@pytest.mark.parametrize("through", [[], [COMMAND, "run"]], ids=["library", "run"])
@pytest.mark.parametrize("memory", ["near", "0"])
def test_the_kernel_prefers_the_gpus_memory(live, build, through, memory):
    if "mode -1" in live.run(build.probe(), "memory").out:
        pytest.skip("this kernel or container has no memory policies")
    result = live.run(*through, build.probe(), "memory", "work", "memory", **as_rank(1, 2), **settings(memory=memory))
    assert result.warned(times=0).lines == [f"memory mode {len(through) // 2} nodes {len(through) // 2}",
                                            "memory mode 1 nodes 1"]


@pytest.mark.parametrize("policy, mode", [("prefer", 1), ("bind", 2), ("interleave", 3)])
def test_each_memory_policy_in_the_kernels_view(live, build, policy, mode):
    if "mode -1" in live.run(build.probe(), "memory").out:
        pytest.skip("this kernel or container has no memory policies")
    result = live.run(build.probe(), "work", "memory", "system=head -1 /proc/self/numa_maps", **as_rank(1, 2),
                      **settings(cpus="near", memory="local", memory_policy=policy)).warned(times=0)
    assert result.lines[0] == f"memory mode {mode} nodes 1" and f" {policy}:0 " in result.lines[1]


def test_a_recording_never_leads_to_cpus_that_the_job_lacks(live, build):
    live.write("live.xml", made_up([0, 0], sockets=1, cores=4096, threads=1))
    report, = live.run(build.probe(), "work", **as_rank(1, 2), **settings(cpus="near", report="json")).reports
    assert report["warnings"] == [] and report["cpus"] == report["affinity"]


def test_a_named_card_that_loses_to_the_users_variable_warns(live, build):
    live.run(build.probe(), "work", **as_rank(0, 2), UCX_NET_DEVICES="all",
             **settings(nic="mlx5_0")).warned("UCX_NET_DEVICES")


def test_openmp_threads_follow_under_run_and_the_library_alone_warns(live, build):
    program = build.program("openmp.c", "-fopenmp", *runtime_flags("13"), compiler="gcc")
    live.env.update(as_rank(0, 2), OMP_PROC_BIND="spread", OMP_PLACES="threads", **settings(cpus="near"))
    assert live.command("run", program).warned(times=0).lines == ["1 CPUs, on 1"] * 3
    assert "1 CPUs, on 0" in live.run(program).warned("OMP_PROC_BIND", "gpuaffinity run").lines


def test_nearest_follows_the_launchers_binding_and_the_report_tells_of_a_far_rank(live, build):
    for local in (0, 1):
        live.hold(1, "taskset", "-c", local, build.probe(), "work", "hold", **as_rank(local, 2),
                  **settings(policy="nearest"))
    assert live.gpus("work") == "1 0"
    far = ["taskset", "-c", 0]
    result = live.run(*far, build.probe(), "work", **as_rank(0, 2), **settings(nic="near", report="text"))
    assert "card mlx5_1; note: runs on NUMA node 0, far from GPU 0" in result.warned(times=0).err
    assert "\n    cpus = near\n" in live.run(*far, COMMAND, "doctor", **as_rank(0, 2)).ok().out


@pytest.mark.parametrize("variables, expected", [
    ({}, ["mlx5_1:1", "(unset)"]),
    ({"UCX_NET_DEVICES": "mine:1"}, ["mine:1", "(unset)"]),
    ({"CRAY_MPICH_VERSION": "8"}, ["mlx5_1:1", "GPU"]),
    ({"CRAY_MPICH_VERSION": "8", "MPICH_OFI_NIC_POLICY": "NUMA"}, ["mlx5_1:1", "NUMA"]),
])
@pytest.mark.parametrize("through", [[], [COMMAND, "run"]], ids=["library", "run"])
def test_nic_variables(live, build, through, variables, expected):
    result = live.run(*through, build.probe(), "work", "env=UCX_NET_DEVICES", "env=MPICH_OFI_NIC_POLICY",
                      **as_rank(0, 2), **settings(nic="near"), **variables)
    assert [line.split("=")[1] for line in result.ok().lines] == expected


def test_plan_equals_the_report_with_locality(live, build):
    live.env.update(settings(cpus="near", nic="near", report="json"))
    real = [live.run(build.probe(), "work", **as_rank(local, 2)).reports[0] for local in (0, 1)]
    assert live.command("plan", "-n", 2, "--json").reports == list(map(as_planned, real))


def test_this_machines_own_topology_is_split_between_mpi_ranks(node, build, mpi):
    result = node.launch(mpi, 2, build.probe(mpi), "init", "threads", **settings(cpus="near", report="json"))
    shares = [numbers(cpus) for cpus in column(result.warned(times=0), "cpus")]
    assert len(shares) == 2
    assert {frozenset(map(int, line.split()[1:])) for line in result.lines} == set(map(frozenset, shares))


def test_the_programs_own_hwloc_is_unaffected(live, build):
    own = build.library("interposer.c", "-DOWN_HWLOC", "-Wl,-soname,libhwloc.so.15", name="libhwloc.so.15")
    older = build.library("interposer.c", "-DOWN_HWLOC", name="libhwloc.so.5")
    live.env.update(as_rank(0, 2), **settings(cpus="near", report="json"))
    loads_later = build.program("loader.c", f"-Wl,-rpath,{own.parent}")
    result = live.run(loads_later, "then_hwloc").warned(times=0)
    assert (result.lines[:1], column(result, "cpus")) == (["the program's own hwloc"], ["1"])
    result = live.run(build.probe(None, "13", "-Wl,--no-as-needed", older), "work", "env=HWLOC_COMPONENTS")
    assert (result.lines, column(result, "cpus")) == (["HWLOC_COMPONENTS=(unset)"], ["1"])


def test_the_module_is_loaded_only_when_a_setting_needs_it(live, build):
    def loaded(**variables):
        return live.run(build.probe(), "work", LD_DEBUG="files", **as_rank(0), **variables).err
    assert "hwloc" not in loaded()
    assert "libhwloc" in loaded(**settings(cpus="near")) and "hwloc_" not in loaded(**settings(cpus="near"))


def test_the_library_copied_alone_warns_and_still_binds_the_gpu(node, build, mpi):
    alone = shutil.copy(LIBRARY, node.directory)
    node.launch(mpi, 2, build.probe(mpi), "init", "work", LD_PRELOAD=alone,
                **settings(cpus="near")).warned("locality is unavailable", "hwloc")
    node.expect("0 1", mpi)
