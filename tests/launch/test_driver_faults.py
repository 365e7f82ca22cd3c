"""Each driver and NVML function fails in turn, or is missing; files and descriptors run out."""
import fcntl
import os
import re
import resource

import pytest
from harness import DRIVER, DRIVER_FILE, NVML, ROOT, as_rank, only_system_mpich, settings

FUNCTIONS = re.findall(r"^    X\((\w+),", (ROOT / "shim/gpu/vendor.h").read_text().split("OPTIONAL")[0], re.M)


@pytest.fixture(autouse=True)
def one_at_a_time(shared_directory):
    """Without NVML, claims go by the GPUs' numbers, which all simulated nodes have in common."""
    with open(shared_directory / "numbers.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def without_symbol(node, function):
    """A copy of the stand-in in which the dynamic symbol has another name."""
    original = DRIVER_FILE if function.startswith("cu") else NVML / "libnvidia-ml.so.1"
    name = function.encode() + b"\0"
    copy = node.write(f"lacking/{original.name}", original.read_bytes().replace(name, b"X" + name[1:], 1))
    return {"LD_LIBRARY_PATH": f"{copy.parent}:{DRIVER}:{NVML}"}


@only_system_mpich
@pytest.mark.parametrize("fault", ["fails", "is missing"])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_function(node, build, mpi, function, fault):
    node.env.update({"SIM_FAIL": f"{function}=999"} if fault == "fails" else without_symbol(node, function))
    node.env.update(CUDA_VISIBLE_DEVICES="3,1", SIM_MIG="0=1", **settings(report="json", policy="first-free"))
    if function == "nvmlDeviceGetMemoryInfo":
        result = node.command("devices").ok()
    else:
        # These two are asked only about a context that the program made.
        first = ["work"] if function in ("cuCtxGetApiVersion", "cuCtxGetDevice") else []
        result = node.launch(mpi, 2, build.probe(mpi, "static"), *first, "init", "work").ok()
        assert [report["event"] for report in result.reports].count("start") == 2
    assert any(function in line and re.search(r": .*; \w+ ", line) for line in result.warnings), result.err
    assert set(node.gpus("work").split() + node.gpus("context").split()) <= {"3", "1"}
    if function.startswith("nvml") and function != "nvmlDeviceGetMemoryInfo":
        assert (sorted(node.gpus("work").split()), len(result.warnings)) == (["1", "3"], 1)


@pytest.mark.parametrize("function", ["nvmlInit_v2", "nvmlDeviceGetCount_v2", "nvmlDeviceGetUUID",
                                      "nvmlDeviceGetHandleByIndex_v2"])
def test_with_broken_nvml_and_no_list_the_driver_is_asked(node, build, mpi, function):
    node.launch(mpi, 3, build.probe(mpi), "init", "work", SIM_FAIL=f"{function}=15").warned(function)
    node.expect("0 1 2", mpi)


def test_a_driver_that_does_not_start_is_one_warning_or_under_strict_an_error(node, build, mpi):
    node.env["SIM_FAIL"] = "cuInit=803"
    node.launch(mpi, 3, build.probe(mpi), "init").warned("rank 0", "does not match the kernel")
    node.launch(mpi, 3, build.probe(mpi), "init", **settings(cpu_ranks=0)).warned("rank 1", "803")
    node.launch(mpi, 3, build.probe(mpi), "init", **settings(strict="yes")).stopped("803", "strict")


def test_a_damaged_driver_library_is_a_warning(node, build):
    damaged = node.write("damaged/libcuda.so.1", "not a library")
    node.run(build.probe(), "count", LD_LIBRARY_PATH=damaged.parent, **as_rank(0)).warned("cannot load")


@pytest.mark.parametrize("path", ["absent/report", "/dev/full", ".", "fifo"])
def test_a_report_that_cannot_be_written_goes_to_standard_error(node, build, path):
    os.mkfifo(node.directory / "fifo")
    result = node.run(build.probe(), "work", **as_rank(2), **settings(report="json", report_file=path))
    result.warned("cannot write", "name a file")
    assert (len(result.reports), node.gpus("work")) == (1, "2")


def test_a_config_that_is_a_pipe_does_not_hang(node, build):
    os.mkfifo(node.directory / "fifo")
    node.run(build.probe(), "work", **as_rank(0), **settings(config="fifo")).stopped("pipe")


@pytest.mark.parametrize("spare", [0, 1, 2])
@pytest.mark.parametrize("driver_is_loaded", [True, False])
def test_running_out_of_descriptors(node, build, spare, driver_is_loaded):
    linked = ["-Wl,--no-as-needed", DRIVER_FILE] if driver_is_loaded else []
    limit = min(256, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
    node.write(".config/gpuaffinity.conf", "report = json\nreport-file = report")
    result = node.run("sh", "-c", f'ulimit -n {limit}; exec "$@"', "sh", build.probe(None, "13", *linked),
                      f"use_up_descriptors={spare}", "count", "free_descriptors", "work",
                      CUDA_VISIBLE_DEVICES="3,1", **as_rank(0), **settings(policy="first-free")).ok()
    assert node.gpus("work") in ("3", "") and (node.gpus("work") or not driver_is_loaded)
    assert all("ulimit -n" in line for line in result.warnings)
    assert result.warnings or spare
