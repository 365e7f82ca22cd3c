"""What doctor, plan and the messages tell someone whose job is slow or whose command is wrong."""
import os
import sys

import mpis
import pytest
from harness import COMMAND, as_rank, only_for, settings


def prose(result):
    return " ".join(result.out.split())


@pytest.mark.parametrize("variables, words", [
    ({"CUDA_VISIBLE_DEVICES": 0}, "hidden-gpus: "),
    ({"SIM_BUSY": 2}, "busy-gpu: "),
    ({"OMP_NUM_THREADS": 4096}, "crowded-threads: "),
], ids=["idle", "busy", "threads"])
def test_doctor_answers_once_for_a_slow_node(node, mpi, variables, words):
    answer = prose(node.launch(mpi, 4, COMMAND, "doctor", **variables).ok())
    assert answer.count("gpuaffinity doctor on") == 1 and words in answer
    fine = node.launch(mpi, 4, COMMAND, "doctor").ok().out
    assert "risk" not in fine and "Cure" not in fine


def test_doctor_finds_ranks_on_one_core(node, mpi):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("this machine has one CPU")
    result = node.launch(mpi, 3, "taskset", "-c", min(os.sched_getaffinity(0)), COMMAND, "doctor")
    assert "shared-cores: " in prose(result)


@only_for(lambda mpi: not mpi.prefix)
def test_doctor_finds_a_binary_of_another_mpi_and_raises_no_risk_of_one_that_is_not_used(node, build, mpi):
    other = mpis.of_system("mpich" if mpi.is_open_mpi else "openmpi") or pytest.skip("only one MPI is installed")
    result = node.launch(mpi, 2, COMMAND, "doctor", build.probe(other))
    assert result.status and "built for another MPI" in prose(result)
    assert "another MPI" not in prose(node.launch(mpi, 2, COMMAND, "doctor", build.probe(mpi)).ok())
    assert ("Open MPI passes" in prose(node.command("doctor", build.probe(mpi)))) == mpi.is_open_mpi


def test_doctor_takes_a_command_with_arguments(node):
    node.configure("[program app.py]\nmap = 1")
    answer = prose(node.command("doctor", sys.executable, "-u", node.write("app.py", ""), "--steps", 3).ok())
    assert "map = '1'" in answer and "it runs 'app.py'" in answer


def test_plan_shows_an_mpmd_job_and_warns_of_crowding(node, build, mpi):
    node.configure("policy = block\n[program ocean]\nmap = none")
    parts = [node.write(name, build.probe(mpi).read_bytes(), 0o755) for name in ("atmo", "ocean")]
    planned = node.command("plan", "--json", "-n", 2, parts[0], ":", "-n", 6, parts[1])
    real = node.launch(mpi, 2, parts[0], "init", ":", "-n", 6, parts[1], "init", **settings(report="json")).ok()
    assert [report["visible"] for report in planned.reports] == [report["visible"] for report in real.reports]
    assert len(planned.ok().reports) == 8 and "idle-gpus: " in planned.err and "[program atmo]" in planned.err


def test_plan_shows_expanded_exports_and_what_is_not_in_force(node):
    node.configure("map = 1,none\nexport = A=%l/%g\ncpu-export = B='x %r'")
    shown = node.command("plan", "-n", 2).ok().out
    assert "A=0/1" in shown and "B=x 1" in shown.replace("'", "")
    assert "not in force" in node.command("plan", "-n", 2, "--gpus-per-rank", 2).ok().out


def test_a_message_cites_the_flag_that_was_typed_once_for_a_node(node, build, mpi):
    node.use(mpi)
    result = node.command("run", "--map", 9, mpi.mpirun, "-n", 4, build.probe(mpi), "init")
    message, = result.messages
    assert result.status and "--map: map = '9'" in message and "GPUAFFINITY" not in message


def test_a_name_is_suggested_only_when_it_is_close(node, build):
    assert "--cpus" not in node.command("plan", "--nodes", 2).stopped("--nodes").err
    node.command("plan", "--polcy", "block").stopped("--policy")
    node.run(build.probe(), "work", **as_rank(0), GPUAFFINITY_COLOUR=1).warned("lists the settings")


def test_a_serial_programs_report_promises_no_mpi(node, build):
    assert "no MPI so far" in node.run(build.probe(), "work", **as_rank(0), **settings(report="text")).err


@pytest.mark.parametrize("name", ["run", "devices", "plan", "doctor", "summary"])
def test_help_fits_a_screen_and_leads_with_examples(node, name):
    lines = node.command(name, "--help").ok().lines
    assert lines[0] == "Examples:" and len(lines) <= 24 and max(map(len, lines)) <= 80


@pytest.mark.parametrize("file, soname, runtime, name", [
    ("libmpi.so.12.2.2", "libmpi.so.12", "13", "MPICH 4.0"), ("libmpi.so.12.3.0", "libmpi.so.12", "13", None),
    ("libnvshmem_host.so.2.9", "libnvshmem_host.so.2", "11.0", "NVSHMEM"),
    ("libnvshmem_host.so.2.9", "libnvshmem_host.so.2", "13", None),
    ("libtorch_cuda.so.1", "libtorch_cuda.so", "13", "PyTorch")])
def test_doctor_names_a_library_that_a_mask_harms(node, build, file, soname, runtime, name):
    library = build(file, "-shared", f"-Wl,-soname,{soname}", node.write("ipc.c", "int cudaIpcOpenMemHandle;"))
    (node.directory / soname).symlink_to(library)
    program = build.probe(None, runtime, "-Wl,--no-as-needed", library, f"-Wl,-rpath,{node.directory}")
    said = " ".join(node.command("doctor", "--gpus-per-rank", 2, program).out.split())
    assert (f"copies between ranks with {name}" if name else "ok mask none is seen") in said
    assert ("risk mask" in said) == bool(name)
    assert "risk   mask" not in node.command("doctor", program).out
