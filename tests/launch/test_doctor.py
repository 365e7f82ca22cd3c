"""gpuaffinity doctor."""
import os
import sys

import mpis
import pytest
from harness import COMMAND, as_rank, only_for, prose, settings, static_program, toolkit_files


def doctor(node, *argv, status=0, **variables):
    result = node.command("doctor", *argv, **variables)
    assert result.status == status, result.out + result.err
    return " ".join(result.out.split())


@pytest.mark.parametrize("variables, status, words", [
    ({}, 0, ["ok driver", "ok NVML", "libgpuaffinity.so loads"]),
    ({"SIM_STUB": 1}, 0, ["stub", "cure: on GPU nodes"]),
    ({"SIM_FAIL": "cuInit=802"}, 1, ["BROKEN driver", "cure: have nvidia-fabricmanager"]),
    ({"SIM_FAIL": "nvmlInit_v2=18"}, 1, ["nvmlInit_v2 failed", "risk NVML"]),
    ({"CUDA_VISIBLE_DEVICES": "0,7,1"}, 1, ["only 1 of 3"]),
    ({"CUDA_VISIBLE_DEVICES": ""}, 0, ["hides every GPU"]),
    ({"CUDA_VISIBLE_DEVICES": "GPU-01", **as_rank(0)}, 0, ["MPICH reads every UUID"]),
    ({"MPI_LOCALRANKID": "x"}, 1, ["BROKEN launcher", "MPI_LOCALRANKID"]),
    ({"SLURM_GPUS_PER_TASK": 1}, 0, ["CUDA IPC", "cure: srun --gpu-bind=none"]),
    (settings(policy="blok"), 1, ["BROKEN config", "cure: use local-rank"]),
    (settings(map="9"), 1, ["no GPU 9"]),
    ({"LD_PRELOAD": "/absent/libgpuaffinity.so"}, 1, ["does not find"]),
], ids=str)
def test_doctor_on_the_node(node, variables, status, words):
    said = doctor(node, status=status, **variables)
    assert [word for word in words if word not in said] == [], said
    assert node.events("context") == []


def test_doctor_on_programs(node, build, mpi):
    node.use(mpi)
    said = doctor(node, build.probe(mpi, "static"))
    assert ("links Open MPI" if mpi.is_open_mpi else "links MPICH") in said
    assert "runtime is static" in said and "method = select" not in said
    assert "cure: method = select" in doctor(node, "--method", "mask", build.probe(mpi, "static"))
    assert ("Open MPI passes neither" in said) == mpi.is_open_mpi
    node.configure("[library libcudart*]\nmethod = select")
    said = doctor(node, build.probe(mpi))
    assert "runtime is shared" in said and "job.conf:1: [library libcudart*] matches" in said


def test_doctor_knows_nvidias_static_runtime(node, build):
    runtimes = toolkit_files("lib*/libcudart_static.a") or pytest.skip("no CUDA Toolkit is installed")
    assert "runtime is static" in doctor(node, build.probe(None, runtimes[0]))


def test_doctor_reads_programs_without_running_them(node, build):
    probe = build.probe().read_bytes()
    assert "linked statically" in doctor(node, static_program(node, build), status=1)
    assert "setuid" in doctor(node, node.write("setuid", probe, 0o4755), status=1)
    assert "cannot read" in doctor(node, "absent", status=1)
    for length in (4, 70, 900):
        assert "damaged" in doctor(node, node.write("cut", probe[:length], 0o755), status=1)
    lacking = node.write("lacking", probe.replace(b"libcudart.so.13\0", b"libcudart.so.99\0"), 0o755)
    assert "needs libcudart.so.99" in doctor(node, lacking, status=1)
    assert "a script for /bin/sh" in doctor(node, node.script("touchy", "touch ran"))
    assert not (node.directory / "ran").exists()
    node.forget()
    doctor(node, build.probe(None, "13", "-Wl,--no-as-needed", build.library("hidden_start.c")))
    assert len(node.events("init")) == 1  # the doctor's own: not even a constructor ran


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


def test_doctor_finds_a_variable_named_like_a_hook_and_its_cure_works(node, build):
    library = build.library("interposer.c", "-DOWN_POINTERS")
    program = build.program("loader.c", "-Wl,--no-as-needed", library)
    result = node.command("doctor", program)
    assert result.status == 1 and "named cuInit" in " ".join(result.out.split())
    node.forget()
    node.command("run", "--method", "mask", "env", "-u", "LD_PRELOAD", sys.executable, "-c",
                 f"import ctypes; ctypes.CDLL('{library}').start()", **as_rank(2)).silent()
    assert node.events("init")[0]["CUDA_VISIBLE_DEVICES"] == "2"


def test_doctor_names_the_most_ranks_that_mps_takes(node, with_mps_control):
    assert "at most 48 ranks" in doctor(node, "--mps", SIM_GPUS=1, MPI_LOCALRANKID=0, MPI_LOCALNRANKS=49)


@pytest.mark.parametrize("variables", [{"SIM_BUSY": "0,1,2,3"}, {"CUDA_VISIBLE_DEVICES": ""}])
@pytest.mark.parametrize("job", [None, 7])
def test_only_a_schedulers_job_is_told_to_ask_the_scheduler(node, variables, job):
    assert ("ask the scheduler" in doctor(node, **variables, PBS_JOBID=job)) == bool(job)
