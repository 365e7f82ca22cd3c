"""gpuaffinity selftest, on a simulated node with faults to switch on."""
import pytest
from cures import blocks_of, paste
from harness import COMMAND, as_rank, only_system_mpich, processes, wait_until


def selftest(node, *flags, **variables):
    result = node.command("selftest", "--json", *flags, **variables)
    (answer,) = result.reports
    assert result.status == (0 if answer["passed"] else 1), result.err
    wait_until(lambda: not processes(node))
    return answer


def found(answer):
    return {finding["code"]: sorted(finding["where"]) for finding in answer["findings"]}


@pytest.mark.parametrize("method", ["mask", "select"])
def test_a_sound_node_passes_under_the_settings_in_force(node, method):
    answer = selftest(node, "--method", method, "--map", "2,0,1")
    assert answer["passed"] and node.gpus("work", "PMI_RANK") == "2 0 1"
    assert [(rank["gpu"], rank["method"], rank["to_gpu"], rank["from_gpu"]) for rank in answer["ranks"]] == [
        (gpu, method, 25, 25) for gpu in (2, 0, 1)]
    assert [rank["reads"] for rank in answer["ranks"]] == [[None, 200, 200], [200, None, 200], [200, 200, None]]


def test_as_a_jobs_ranks_the_node_answers_once(node, mpi):
    result = node.launch(mpi, 3, COMMAND, "selftest", "--cpu-ranks", 1, LD_PRELOAD=None).ok()
    assert (result.out.count("selftest on"), result.lines[-1], result.err) == (1, "All checks passed.", "")
    assert node.gpus("work", mpi) == "0 1" and max(map(len, result.lines)) <= 80


def test_ranks_that_share_gpus_under_mps(node, with_mps_control):
    ranks = selftest(node, "-n", 4, "--mps", "auto", SIM_GPUS=2)["ranks"]
    assert all(rank["mps"] for rank in ranks)
    assert [ranks[0]["reads"], ranks[3]["reads"]] == [[None, 200, 1000, None], [200, 1000, None, None]]


PAIR = ["rank 1 reading rank 2", "rank 2 reading rank 1"]
FAULTS = [
    ("SIM_NO_IPC", "1,2", "no-ipc", [f"{name} (CUDA error 217)" for name in PAIR]),
    ("SIM_SLOW_LINK", "1,2", "slow-link", PAIR),
    ("SIM_SLOW_LINK", "2", "slow-link", ["rank 2 from its GPU", "rank 2 to its GPU"]),
    ("SIM_WRONG_BYTES", "1,2", "wrong-bytes", PAIR),
    ("SIM_WRONG_BYTES", "2", "wrong-bytes", ["rank 2 from its GPU", "rank 2 to its GPU"]),
    ("SIM_WRONG_GPU", "2", "wrong-gpu", ["rank 2 (on 0000:1a:00.0 instead of 0000:3a:00.0)"]),
    ("SIM_CRASHES", "2", "rank-failed", ["rank 2 (it ended)"]),
    ("SIM_HANGS", "2", "rank-failed", ["rank 2 (no answer in 5 s)"])]


@pytest.mark.parametrize("variable, gpus, code, where", FAULTS, ids=[f"{row[0]}={row[1]}" for row in FAULTS])
def test_a_fault_is_named_and_its_cure_leaves_it_out(node, variable, gpus, code, where):
    node.env.update({variable: gpus, "SIM_GPUS": 3})
    answer = selftest(node, "--timeout", 5)
    assert found(answer) == {code: where} and "'devices'" in answer["findings"][0]["cure"]
    assert selftest(node, "--devices", "0,1")["passed"]


@only_system_mpich
@pytest.mark.parametrize("fault", ["SIM_HANGS", "SIM_CRASHES"])
def test_a_job_whose_ranks_all_fail_ends(node, mpi, fault):
    result = node.launch(mpi, 2, COMMAND, "selftest", "--timeout", 2, LD_PRELOAD=None, **{fault: "0,1"})
    assert result.status == 1 and all(f"rank {rank} (" in blocks_of(result.out)["rank-failed"] for rank in (0, 1))
    wait_until(lambda: not processes(node))


def test_a_rank_that_never_comes_and_a_call_that_fails(node):
    assert found(selftest(node, "--timeout", 2, **as_rank(0, 2))) == {"rank-failed": ["1 that never came"]}
    assert found(selftest(node, SIM_GPUS=1, SIM_FAIL="cuMemAllocHost_v2=2")) == {
        "rank-failed": ["rank 0 (cuMemAllocHost_v2 gave CUDA error 2)"]}
    assert list(found(selftest(node, SIM_GPUS=2, SIM_FAIL="cuIpcGetMemHandle=801"))) == ["no-ipc"]


def test_the_cures_of_wrong_gpu(node):
    node.env["SIM_GPUS"] = 2
    node.configure("enable = observe\n")
    assert paste(node, blocks_of(node.command("selftest").out)["wrong-gpu"]) == ["[program *]", "enable = yes"]
    assert selftest(node)["passed"]
    node.env.update(SIM_LAST_IS_FASTEST=1, CUDA_VISIBLE_DEVICES="0,1")
    assert selftest(node)["passed"]


@only_system_mpich
def test_tasks_in_device_cgroups_of_their_own(node, mpi):
    node.env.update(LD_PRELOAD=None, SIM_GPUS=2)
    confined = node.script("confined", 'SIM_DENIED=$((1 - PMI_RANK)) SLURM_TRES_BIND=gres/gpu:per_task:1 exec "$@"')
    assert "--gpu-bind=none" in blocks_of(node.launch(mpi, 2, confined, COMMAND, "selftest").out)["no-ipc"]
    node.launch(mpi, 2, COMMAND, "selftest").ok()


@pytest.mark.parametrize("variables", [{"SIM_GPUS": 0}, {"LD_LIBRARY_PATH": None}, {"CUDA_VISIBLE_DEVICES": "-1"},
                                       {"GPUAFFINITY_CPU_RANKS": "all"}, {"SIM_GPUS": 0, **as_rank(0, 1)}], ids=str)
def test_with_no_gpu_it_fails_and_says_why(node, variables):
    answer = selftest(node, **variables)
    assert not answer["passed"] and (answer["reason"] or "CUDA error 100" in answer["ranks"][0]["failure"])


@pytest.mark.parametrize("flags", [["--timeout", "0"], ["-n", "0"], ["--map", "9"], ["--policy", "best"]], ids=str)
def test_bad_flags(node, flags):
    node.command("selftest", *flags).stopped(flags[1])


def test_the_workers_read_the_file_that_was_named(node):
    answer = selftest(node, "--config", node.write("mine.conf", "map = 3,1\n"))
    assert answer["passed"] and node.gpus("work", "PMI_RANK") == "3 1"


def test_only_ranks_on_the_same_mig_instance_read_each_other(node):
    answer = selftest(node, "-n", 4, SIM_GPUS=2, SIM_MIG="0=2")
    assert answer["passed"] and [[bool(speed) for speed in rank["reads"]] for rank in answer["ranks"]] == [
        [False, False, False, True], [False] * 4, [False] * 4, [True, False, False, False]]
