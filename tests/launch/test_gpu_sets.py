"""Sets of every kind: inherited lists, MIG, MPS, compute modes, no NVML, no GPU."""
import pytest
from harness import DRIVER, NVML, as_rank, settings


def ranks(node, build, count, *steps, **variables):
    """Runs the ranks one by one, and returns what each said."""
    return [node.run(build.probe(), *steps, "work", **as_rank(local, count), **variables).ok()
            for local in range(count)]


@pytest.mark.parametrize("variables, expected", [
    ({"CUDA_VISIBLE_DEVICES": "3,1"}, "3 1 3 1"),
    ({"CUDA_VISIBLE_DEVICES": "2,9,1"}, "2 2 2 2"),
    ({"CUDA_VISIBLE_DEVICES": " 1, 2abc,"}, "1 2 1 2"),
    ({"CUDA_VISIBLE_DEVICES": "GPU-02,gpu-00AB"}, "2 0 2 0"),
    ({"CUDA_VISIBLE_DEVICES": "0,1", "SIM_LAST_IS_FASTEST": 1}, "3 2 3 2"),
    ({"SIM_LAST_IS_FASTEST": 1}, "3 2 1 0"),
    ({"SIM_LAST_IS_FASTEST": 1, **settings(map="0,1,2,3")}, "0 1 2 3"),
    ({"SIM_NVML_REVERSED": 1}, "0 1 2 3"),
    ({"SIM_DENIED": "0,2"}, "1 3 1 3"),
    ({"SIM_PROHIBITED": "1"}, "0 2 3 0"),
    ({"SIM_PROHIBITED": "1", "CUDA_VISIBLE_DEVICES": "1,3"}, "3 3 3 3"),
    ({"SIM_MIG": "0=2", "SIM_GPUS": 1}, "0.0 0.1 0.0 0.1"),
    ({"SIM_MIG": "0=2,1=2", "CUDA_VISIBLE_DEVICES": "1"}, "1.0 1.1 1.0 1.1"),
    ({"SIM_MIG": "1=3", "CUDA_VISIBLE_DEVICES": "MIG-01ab0003,MIG-01ab0001"}, "1.2 1.0 1.2 1.0"),
    ({"LD_LIBRARY_PATH": DRIVER, "SIM_FAIL": "", "CUDA_VISIBLE_DEVICES": "3,2"}, "3 2 3 2"),
    ({"SIM_FAIL": "nvmlInit_v2=12"}, "0 1 2 3"),
    ({"SIM_FAIL": "nvmlInit_v2=12", "SIM_PROHIBITED": "0"}, "1 2 3 1"),
    ({"SIM_FAIL": "nvmlDeviceGetPciInfo_v3=3,nvmlDeviceGetMigMode=3"}, "0 1 2 3"),
    ({"SIM_GPUS": 16, "CUDA_VISIBLE_DEVICES": "4,5,6,7", **settings(map="3")}, "7 7 7 7"),
    (settings(devices="3,GPU-01", map="1,0,0"), "1 3 3 1"),
    ({"CUDA_VISIBLE_DEVICES": "2", **settings(map="3,2,1,0", devices="1-3")}, "2 2 2 2"),
])
@pytest.mark.parametrize("method", ["auto", "select"])
def test_ranks_stay_in_their_set_in_silence(node, build, variables, expected, method):
    for result in ranks(node, build, 4, **variables, **settings(method=method)):
        result.silent()
    node.expect(expected, before_mpi=False)


def test_entries_are_passed_on_as_written_and_the_order_is_left_alone(node, build):
    said = ranks(node, build, 2, "count", "env=CUDA_VISIBLE_DEVICES", "env=CUDA_DEVICE_ORDER",
                 CUDA_VISIBLE_DEVICES="GPU-00ab,gpu-03", **settings(method="mask"))[1]
    assert said.lines[1:] == ["CUDA_VISIBLE_DEVICES=gpu-03", "CUDA_DEVICE_ORDER=(unset)"]


def test_select_shows_the_set_in_the_maps_order(node, build):
    ranks(node, build, 4, "insist=4", "set=local", **settings(method="select", map="3,1,2,0"))
    node.expect("3 1 2 0", before_mpi=False)


def test_a_nodes_only_rank_sees_every_gpu(node, build):
    assert ranks(node, build, 1, "count")[0].lines == ["count 4"]


def test_a_repeated_gpu_warns_once_and_the_job_runs(node, build):
    said = ranks(node, build, 2, CUDA_VISIBLE_DEVICES="1,1,2")
    assert [len(result.warnings) for result in said] == [1, 0]
    assert node.gpus("work") == "1 2"


def test_mask_without_nvml_or_a_list_warns_and_selects(node, build):
    said = ranks(node, build, 2, SIM_FAIL="nvmlInit_v2=12", **settings(method="mask"))
    said[0].warned("without NVML", "CUDA_VISIBLE_DEVICES")
    assert node.gpus("work") == "0 1"


def test_the_report_shows_what_the_driver_confirms(node, build):
    said = ranks(node, build, 2, CUDA_VISIBLE_DEVICES="0,1", SIM_LAST_IS_FASTEST=1,
                 **settings(report="json"))
    assert [result.reports[0]["gpus"][0]["index"] for result in said] == [3, 2]


@pytest.mark.parametrize("variables, expected, visible", [
    ({}, "1 3 1", "(unset)"),
    (settings(devices="GPU-03,GPU-01", method="mask"), "3 1 3", "GPU-03"),
    ({"CUDA_VISIBLE_DEVICES": "1,0"}, "3 1 3", "1"),
])
def test_mps_with_a_daemon_that_serves_two_gpus(node, build, variables, expected, visible):
    node.start_daemon("1,3")
    said = ranks(node, build, 3, "count", "env=CUDA_VISIBLE_DEVICES", **variables)
    assert node.gpus("work") == expected
    assert said[0].lines[1].startswith(f"CUDA_VISIBLE_DEVICES={visible}")


def test_under_mps_no_gpu_counts_as_taken(node, build):
    node.env.update(SIM_GPUS=1, SIM_EXCLUSIVE=0, **settings(policy="first-free"))
    node.start_daemon("0")
    node.hold(1, build.probe(), "work", "hold")
    node.run(build.probe(), "work").silent()
    assert node.gpus("work") == "0 0"


ONE_INSTANCE_AT_A_TIME = [{"SIM_DRIVER_VERSION": 12040}, {"SIM_MIG_ONE_GPU_INSTANCE": 1}]


@pytest.mark.parametrize("variables", ONE_INSTANCE_AT_A_TIME, ids=str)
def test_several_mig_instances_that_one_process_cannot_see_are_refused(node, build, variables):
    node.run(build.probe(), "work", SIM_MIG="0=4", **variables, **as_rank(0),
             **settings(gpus_per_rank=2)).stopped("MIG")


@pytest.mark.parametrize("variables, expected", [
    *((each, "0.0 0.1 0.0") for each in ONE_INSTANCE_AT_A_TIME), ({"SIM_GPUS": 2}, "0.0 0.1 1")], ids=str)
def test_select_that_mig_rules_out_warns_and_masks(node, build, variables, expected):
    node.env.update({"SIM_MIG": "0=2", "SIM_GPUS": 1, **variables})
    ranks(node, build, 3, **settings(method="select"))[0].warned("MIG", "method = mask")
    node.expect(expected, before_mpi=False)


def test_since_driver_570_a_rank_can_have_several_mig_instances(node, build):
    node.env.update(SIM_MIG="0=3", SIM_GPUS=1)
    node.run(build.probe(), "insist=2", "everywhere", **as_rank(0), **settings(map="1+2")).silent()
    node.run(build.probe(), "insist=3", "set=local", "work", **as_rank(2, 3), **settings(method="select")).silent()
    assert node.gpus("work") == "0.1+0.2 0.2"


def test_nvml_stays_open_until_an_early_context_has_started_the_driver(node, build, mpi):
    node.launch(mpi, 1, build.probe(mpi), "init").silent()
    record = (node.directory / "record").read_text()
    assert record.index('"init"') < record.index('"nvml-shutdown"') < record.index('"mpi"')


def test_a_lost_gpu_is_left_out_with_one_warning(node, build, mpi):
    node.launch(mpi, 4, build.probe(mpi), "init", "work", SIM_LOST=1).warned("GPU 1 is lost")
    node.expect("0 2 3 0", mpi, before_mpi=False)


def test_a_taken_exclusive_gpu_warns_and_the_program_runs_on(node, build, mpi):
    result = node.launch(mpi, 3, build.probe(mpi), "init", SIM_GPUS=2, SIM_EXCLUSIVE="0,1",
                         **settings(context="always"))
    result.warned("exclusive mode", "mps = auto")
    assert sorted(node.gpus("mpi").split()) == ["0", "1", "none"]


NO_GPU = [
    {"SIM_STUB": 1},
    {"SIM_GPUS": 0},
    {"SIM_GPUS": 0, "SIM_FAIL": "nvmlInit_v2=9"},
    {"SIM_GPUS": 0, "SIM_FAIL": "nvmlInit_v2=9", "CUDA_VISIBLE_DEVICES": "0,1"},
    {"CUDA_VISIBLE_DEVICES": ""},
    {"CUDA_VISIBLE_DEVICES": "-1"},
    {"CUDA_VISIBLE_DEVICES": "NoDevFiles"},
]


@pytest.mark.parametrize("variables", NO_GPU, ids=str)
def test_a_node_with_no_gpu_runs_in_silence_whatever_the_map_says(node, build, mpi, variables):
    node.launch(mpi, 2, build.probe(mpi), "init", **variables,
                **settings(map="7,6", devices="9", cpus="near")).silent()
    assert node.gpus("mpi") == "none none"


def test_a_node_with_no_driver_runs_in_silence(node, build, mpi):
    # On a machine that has a real driver, the empty list stands in for its absence.
    has_real_driver = "no NVIDIA driver" not in node.command("devices", LD_LIBRARY_PATH=None).out
    node.launch(mpi, 2, build.probe(mpi), "init", LD_LIBRARY_PATH=NVML, **settings(map="7"),
                CUDA_VISIBLE_DEVICES="" if has_real_driver else "0,1", SIM_GPUS=0 if
                has_real_driver else 4, SIM_RECORD=None).ok().warned(times=0)


@pytest.mark.parametrize("variables", NO_GPU[:3] + NO_GPU[4:], ids=str)
def test_strict_stops_a_rank_left_without_a_gpu_unless_a_setting_asked(node, build, variables):
    strict = {**variables, **as_rank(1), **settings(strict="yes")}
    node.run(build.probe(), "count", **strict).stopped("gets no GPU")
    node.run(build.probe(), "count", **strict, **settings(cpu_ranks="1")).ok()
