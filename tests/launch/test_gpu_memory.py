"""gpu-memory: runs that wait until a GPU has room for them. The simulated GPUs have 80 GiB, and MIG instances 10."""
import pytest
from harness import COMMAND, as_rank, only_system_mpich, settings
from waiting import ANOTHER_USER, end, starts, still_waits, waiter


@pytest.fixture
def probe(node, build):
    node.env.update(SIM_GPUS=1)
    return build.probe()


def holder(node, probe, size, **variables):
    return node.hold(1, probe, "work", "hold", **settings(gpu_memory=size), **variables)[0]


@pytest.mark.parametrize("size, places", [
    ("12G", 6), ("12GiB", 6), ("12 gb", 6), ("1.5G", 53), ("500M", 163), (".5 Gi", 160), ("40960 mib", 2),
    ("41943041K", 1), ("0.05T", 1)])
def test_sizes_read_as_people_type_them_and_plan_counts_the_places(node, probe, size, places):
    shown = " ".join(node.command("plan", "-n", 1, "--gpu-memory", size).ok().out.split())
    assert f"gpu-memory = {size} (--gpu-memory), so {places} runs" in shown
    assert "policy = first-free (--gpu-memory)" in shown


@pytest.mark.parametrize("size, words", [
    ("12", ["no unit", "12G"]), ("81G", ["no GPU", "81920M at most"]), ("0G", ["no GPU"]),
    ("9" * 400 + "T", ["no GPU"]),
    *((size, ["not a size"]) for size in ("G", "12X", "-1G", "1,5G", "12GBs"))])
def test_a_bad_size(node, probe, size, words):
    node.command("run", f"--gpu-memory={size}", probe, "work").stopped("gpu-memory", *words)
    node.run(probe, "work", **settings(gpu_memory=size)).stopped("gpu-memory", *words)


@pytest.mark.parametrize("variables, size, fitting", [
    ({}, "30G", 2), ({"SIM_GPUS": 2}, "40G", 4), ({"SIM_MIG": "0=2"}, "4G", 4), (settings(mps="auto"), "20G", 4),
    (settings(max_per_gpu=3), "1G", 3), ({"SIM_MIB": 50 << 10}, "20G", 2), ({"SIM_UNLISTED_MIB": 50 << 10}, "20G", 1),
    ({"SIM_UNLISTED_MIB": 500}, "20G", 3), ({"SIM_UNLISTED_MIB": 40 << 10}, "50G", 1),
], ids=["plain", "two-gpus", "mig", "mps", "with-a-cap", "more-than-promised", "unlisted", "drivers-reserve",
        "cache"])
@pytest.mark.parametrize("prefix", [[], [COMMAND, "run"]], ids=["preload", "run"])
def test_a_run_waits_until_its_size_is_neither_promised_nor_in_use(node, probe, with_mps_control, prefix, variables,
                                                                   size,
                                                                   fitting):
    node.env.update(settings(gpu_memory=size), SIM_LOAD=0, **variables)
    holders = [node.hold(1, *prefix, probe, "work", "hold")[0] for _ in range(fitting)]
    late = waiter(node, *prefix, probe, "work", "hold", **settings(report="text"))
    assert node.run(probe, "work", **settings(gpu_memory="none", max_per_gpu="none")).ok()  # meanwhile it looks
    assert still_waits(late) and len(node.events("work")) == fitting + 1
    end(holders[0])
    assert starts(late)


def test_memory_of_a_process_with_no_claim_counts_and_is_not_saved_up_for(node, probe):
    node.env.update(SIM_BUSY=0, SIM_MIB=30 << 10)
    large = waiter(node, probe, "work", "hold", **settings(gpu_memory="60G"))
    node.run(probe, "work", **settings(gpu_memory="40G")).silent()
    assert still_waits(large)
    node.write("stranger-left", "")
    assert starts(large)


def test_a_large_run_reserves_one_gpu_and_small_ones_take_the_other(node, probe):
    node.env.update(SIM_GPUS=2)
    first, _ = holder(node, probe, "40G"), holder(node, probe, "50G")
    large = waiter(node, probe, "work", "hold", **settings(gpu_memory="60G"))
    holder(node, probe, "30G")
    small = waiter(node, probe, "work", "hold", **settings(gpu_memory="30G"))
    end(first)
    assert starts(large) and still_waits(small) and node.gpus("work") == "0 1 1 0"


def test_the_promise_of_another_user_holds(node, probe):
    node.wrapper = ANOTHER_USER
    other = holder(node, probe, "50G")
    node.wrapper = []
    late = waiter(node, probe, "work", "hold", **settings(gpu_memory="50G"))
    end(other)
    assert starts(late)


@only_system_mpich
def test_summary_suggests_a_size_for_runs_alone(node, probe, build, mpi, with_summary):
    node.env.update(settings(usage="yes", report="json"), SIM_MIB=11 << 10)
    run = node.command("run", "--max-per-gpu=2", probe, "work").ok().err
    assert "gpu-memory = 13G" in node.summary(run).ok().out
    assert "gpu-memory" not in node.summary(node.launch(mpi, 2, build.probe(mpi), "init", "work").ok().err).ok().out


def test_with_no_gpu_a_size_and_a_map_change_nothing(node, probe):
    node.env.update(settings(gpu_memory="12G", map="1,0"), SIM_GPUS=0)
    node.command("run", "true", **as_rank(0, 1)).silent()
    assert node.command("plan", "-n", 1).status in (0, 1)


def test_memory_of_no_process_in_sight_counts_while_the_gpu_works(node, probe):
    node.env.update(SIM_UNLISTED_MIB=40 << 10)
    node.run(probe, "work").silent()  # a simulated GPU works from then on
    assert still_waits(waiter(node, probe, "work", "hold", **settings(gpu_memory="50G")))


def test_where_nvml_tells_no_memory_a_gpu_takes_one_run_and_says_so(node, probe):
    node.env.update(settings(gpu_memory="1G"), SIM_FAIL="nvmlDeviceGetMemoryInfo=3")
    first = holder(node, probe, "1G")
    assert "each takes one run at a time" in first.stderr.readline()
    node.run(probe, "work", **settings(max_per_gpu=2, gpu_memory="none")).silent()
    second = waiter(node, probe, "work", "hold")
    assert still_waits(second)
    end(first)
    assert starts(second)
