"""first-free, with real processes on the real board."""
import collections
from pathlib import Path

import pytest
from harness import COMMAND, settings, wait_until


@pytest.fixture
def probe(node, build):
    node.env.update(settings(policy="first-free"))
    return build.probe()


def loads(node):
    counted = collections.Counter(node.gpus("work").split())
    node.forget()
    return dict(counted)


def kill(node, processes):
    """Returns once their claims have gone too. Each has one, which a helper drops when it sees the end."""
    left = len(claims(node)) - len(processes)
    for process in processes:
        process.kill()
        process.wait()
    wait_until(lambda: len(claims(node)) == left)


def claims(node):
    mark = node.uuid(0)[-12:]  # shared by this simulated node's GPUs alone
    return [line for line in Path("/proc/net/unix").read_text().splitlines() if mark in line]


def test_64_processes_split_evenly_and_again_after_sigkill(node, probe):
    for _ in range(2):
        processes = node.hold(64, probe, "work", "hold", SIM_NVML_DELAY_MS=100)
        assert loads(node) == {"0": 16, "1": 16, "2": 16, "3": 16}
        assert len(claims(node)) == 64
        kill(node, processes)
        assert claims(node) == []


def test_the_least_loaded_gpu_wins_once_ranks_have_left(node, probe):
    node.env["SIM_GPUS"] = 2
    held = [node.hold(1, probe, "work", "hold")[0] for _ in range(8)]
    assert node.gpus("work") == "0 1 0 1 0 1 0 1"
    # GPU 0 keeps three claims but frees its lowest slot; GPU 1 keeps its lowest alone.
    kill(node, [held[index] for index in (0, 3, 5, 7)])
    node.forget()
    node.run(probe, "work").silent()
    assert node.gpus("work") == "1"


def test_idle_gpus_come_first(node, probe):
    for _ in range(4):
        node.hold(1, probe, "work", "hold", SIM_BUSY="0,2")
    assert node.gpus("work") == "1 3 0 2"


def test_groups_are_claimed_whole(node, probe):
    node.hold(1, probe, "work", "hold", **settings(gpus_per_rank=2))
    assert len(claims(node)) == 2
    node.hold(1, probe, "work", "hold")
    assert node.gpus("work") == "0 2"


def test_four_ranks_get_four_exclusive_gpus_and_a_fifth_is_told_why(node, build, mpi):
    result = node.launch(mpi, 5, build.probe(mpi), "init", SIM_EXCLUSIVE="0,1,2,3",
                         **settings(policy="first-free", context="always"))
    result.warned("exclusive mode and taken")
    assert sorted(node.gpus("mpi").split()) == ["0", "1", "2", "3", "none"]


def test_an_exclusive_gpu_that_a_stranger_holds_is_skipped(node, probe):
    node.env.update(SIM_GPUS=2, SIM_EXCLUSIVE=0, SIM_BUSY=0)
    node.hold(3, probe, "work", "hold")
    assert loads(node) == {"1": 3}


def test_a_forked_child_does_not_keep_the_claim(node, probe):
    parent = node.hold(1, probe, "work", "fork", "hold")[0]
    parent.wait()
    wait_until(lambda: claims(node) == [])


def test_a_started_program_does_not_keep_the_claim(node, probe):
    parent = node.hold(1, probe, "work", "system=echo holding; cat")[0]
    assert len(claims(node)) == 1
    kill(node, [parent])
    assert claims(node) == []


def test_runs_claim_survives_exec_and_a_wrapper_and_is_not_made_twice(node, probe):
    wrapper = node.script("wrapper", f'exec 3>&- 4>&- 5>&-\n"{probe}" work hold')
    for _ in range(3):
        node.hold(1, COMMAND, "run", wrapper, LD_PRELOAD=None)
    assert node.gpus("work") == "0 1 2"
    assert len(claims(node)) == 3


@pytest.mark.parametrize("steps", [["exec=hold"], ["free_descriptors", "hold"]], ids=["exec", "close"])
def test_a_claim_lasts_as_long_as_its_rank(node, build, steps):
    node.env.update(settings(policy="first-free"))
    for _ in range(2):
        node.hold(1, build.probe(), "work", *steps)
    assert node.gpus("work") == "0 1"
