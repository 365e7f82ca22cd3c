"""The real driver and runtimes. Several GPUs are not needed."""
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import mpis
import pytest
from applications import potential_energy, prepare_water
from harness import COMMAND, EACH_RUNTIME, PROGRAMS, ROOT, RUNTIMES, as_rank, need, runtime_flags, settings

METHODS = pytest.mark.parametrize("method", ["mask", "select"])
DRIVER = ["-l:libcuda.so.1", "-l:libnvidia-ml.so.1"]
CONTEXT = "MPI starts with a CUDA context"


def smi(node, *query):
    lines = node.run("nvidia-smi", *query, "--format=csv,noheader,nounits").ok().lines
    return [line.split(", ") for line in lines]


@EACH_RUNTIME
def test_conformance(node, build, runtime):
    program = build.program("conformance.c", *runtime_flags(runtime), *DRIVER)
    assert node.run(program, LD_PRELOAD=None).ok().out.endswith(" passed, 0 failed\n")


@METHODS
def test_a_kernel_built_with_plain_nvcc_gives_the_right_sum(node, build, mpi, method):
    mpicxx = shutil.which(mpi.cc[0].replace("mpicc", "mpicxx"))
    program = build("sum", "-ccbin", mpicxx, ROOT / "samples/sum.cu", compiler=["nvcc"], mpi=mpi)
    result = node.launch(mpi, 2, program, **settings(method=method, report="text")).ok()
    assert result.lines == ["the sum is 500000500000, which is right"]
    assert result.err.count(f"method {method}, ") == 2 and "no context before MPI" not in result.err


@EACH_RUNTIME
@pytest.mark.parametrize("steps, variables, expected", [
    ("init work", {"LD_PRELOAD": None}, "MPI starts without a CUDA context"),
    ("init thread work", settings(method="mask"), CONTEXT),
    ("init thread set=current work", settings(method="select"), CONTEXT),
    ("set=0 init reset thread set=current work", settings(method="select"), CONTEXT),
    ("ask=0 init work", settings(context="lazy", method="select"), "MPI starts without a CUDA context"),
], ids=["bare", "mask", "select", "picked-first", "lazy"])
def test_the_context_is_current_when_mpi_starts(node, build, mpi, runtime, steps, variables, expected):
    result = node.launch(mpi, 1, build.probe(mpi, runtime), *steps.split(), **variables).warned(times=0)
    assert set(result.lines) == {expected}


@EACH_RUNTIME
def test_the_mask_is_in_place_when_the_driver_starts(node, build, runtime):
    result = node.run(build.probe(None, runtime), "work", **as_rank(0), **settings(map="none"))
    assert result.lines == ["refused cudaMalloc 100"]


@EACH_RUNTIME
def test_under_select_the_runtime_meets_our_hooks_on_a_new_thread(node, build, runtime):
    """With one GPU, only this shows that cudaGetDevice would name the rank's."""
    program = build.program("new_thread.c", *runtime_flags(runtime))
    assert node.run(program, **as_rank(0), **settings(method="select")).ok().out == "has a context\n"
    assert node.run(program, **as_rank(0), **settings(method="mask")).ok().out == "has none\n"


@pytest.mark.parametrize("steps", [["count"], ["work"]])
def test_the_report_and_devices_match_nvidia_smi(node, build, steps):
    uuid, pci, name, memory = smi(node, "--query-gpu=uuid,pci.bus_id,name,memory.total")[0]
    expected = {"index": 0, "uuid": uuid, "pci": pci[4:].lower(), "name": name}
    result = node.run(build.probe(None, RUNTIMES[0]), *steps, **as_rank(0), **settings(report="json"))
    assert result.ok().reports[0]["gpus"] == [expected]
    listed = node.command("devices", "--json").ok().reports[0]["gpus"][0]
    assert listed.items() >= {**expected, "memory_mib": int(memory), "usable": True}.items()


def test_a_cpu_only_rank_holds_no_gpu_memory(node, build, mpi):
    ask = "system=nvidia-smi --query-compute-apps=pid --format=csv,noheader > apps.$PPID"
    result = node.launch(mpi, 2, build.probe(mpi, RUNTIMES[0]), "init", ask,
                         **settings(cpu_ranks=0, report="json")).ok()
    idle, working = (str(report["pid"]) for report in result.reports)
    holders = (node.directory / f"apps.{idle}").read_text().split()
    assert working in holders and idle not in holders


def test_first_free_locality_run_and_doctor_work_in_silence(node, build, mpi):
    program = build.probe(mpi, RUNTIMES[-1])
    result = node.launch(mpi, 2, COMMAND, "run", "--strict", "--policy", "nearest", "--cpus", "near", "--memory",
                         "near", "--nic", "near", "--report", "json", program, "init", "work").ok()
    assert result.messages == [] and result.reports[0]["cpus"] != result.reports[1]["cpus"]
    assert "CUDA runtime is static" in node.command("doctor", program).ok().out


@pytest.mark.parametrize("framework", ["torch", "cupy", "numba", "jax"])
@pytest.mark.parametrize("order", ["mpi-first", "import-first"])
def test_frameworks_with_mpi4py(node, mpi, python_with, framework, order):
    result = node.launch(mpi, 2, python_with(framework),  PROGRAMS / "frameworks.py", framework, order,
                         XLA_PYTHON_CLIENT_PREALLOCATE="false", **settings(report="text"))
    assert result.warned(times=0).out.count("sum 999000, 1 context\n") == 2  # Numba resets colours at exit
    method = "mask" if (framework, order) == ("jax", "import-first") else "select"
    assert result.err.count(f"method {method}, ") == 2 and "no context before MPI" not in result.err


def test_a_python_job_that_never_uses_cuda_holds_no_gpu_memory(node, mpi, python_with):
    code = "from mpi4py import MPI; import os; os.system('nvidia-smi --query-compute-apps=pid --format=csv,noheader')"
    assert node.launch(mpi, 2, python_with("mpi4py"), "-c", code).warned(times=0).lines == []
    assert node.launch(mpi, 2, python_with("mpi4py"), "-c", code, **settings(context="always")).ok().lines


@pytest.mark.parametrize("program", ["torch", "cupy", "nvcc"])
def test_an_observed_program_is_reported_rightly_and_holds_no_more_memory(node, build, mpi, python_with, program):
    ask = "nvidia-smi --query-gpu=memory.used --format=csv,noheader,nounits"
    work = {"torch": "int(torch.ones(9, device='cuda').sum())", "cupy": "int(cupy.ones(9).sum())"}
    command = [build.probe(mpi, RUNTIMES[-1]), "init", "work", f"system={ask}"] if program == "nvcc" else [
        python_with(program), "-c",
        f"from mpi4py import MPI; import os, {program}; {work[program]}; os.system('{ask}')"]
    bare = node.launch(mpi, 1, *command, LD_PRELOAD=None).ok()
    observed = node.launch(mpi, 1, *command, **settings(enable="observe", report="json")).warned(times=0)
    report, = observed.reports
    assert observed.lines == bare.lines and int(bare.lines[-1]) > 100
    assert [gpu["uuid"] for gpu in report["gpus"]] == smi(node, "--query-gpu=uuid")[0]
    assert not report["context_ready"] and (report["method"], report["visible"]) == (None, None)


def test_pytorch_under_torchrun(node):
    torchrun = shutil.which("torchrun") or pytest.skip("torchrun is not installed")
    result = node.command("run", "--report", "json", torchrun, "--nproc-per-node", 2, "--master-addr", "127.0.0.1",
                          PROGRAMS / "frameworks.py", "torch", "torchrun", GLOO_SOCKET_IFNAME="lo")
    assert result.warned(times=0).lines == ["sum 999000, 1 context"] * 2
    assert [report["launcher"] for report in result.reports] == ["torchrun"] * 2


@METHODS
def test_fortran_openacc_that_picks_its_device_before_mpi(node, build, mpi, method):
    program = os.environ.get("TEST_OPENACC")  # built elsewhere, for nodes with no such compiler
    if not program:
        need("gfortran")
        if subprocess.run(["gfortran", "-foffload=nvptx-none", "-v"], capture_output=True).returncode:
            pytest.skip("gfortran cannot offload to NVIDIA GPUs")
        program = build("openacc", "-fopenacc", "-foffload=nvptx-none", "-foffload-options=-misa=sm_80",
                        PROGRAMS / "openacc.f90", *DRIVER, compiler=mpi.fc)
    result = node.launch(mpi, 2, program, **settings(method=method, report="text")).warned(times=0)
    assert result.lines == ["sum 999000, on a GPU T, primary context F"] * 2
    assert len(result.messages) == 2


def test_gromacs_with_cuda(node):
    """TEST_GROMACS names the gmx_mpi of a CUDA build that lies in one prefix with its Open MPI."""
    gmx = Path(os.environ.get("TEST_GROMACS") or pytest.skip("TEST_GROMACS is not set"))
    mpi = mpis.in_prefix(gmx.parent.parent)
    prepare_water(node, partial(node.launch, mpi, 1, LD_PRELOAD=None), gmx)
    run = partial(node.launch, mpi, 2, gmx, "mdrun", "-ntomp", 2, "-nb", "gpu", "-notunepme")
    run(LD_PRELOAD=None).ok()
    energy = potential_energy(node)
    (node.directory / "md.log").unlink()
    result = run(**settings(report="json")).warned(times=0)
    assert potential_energy(node) == pytest.approx(energy, rel=1e-4)
    assert [report["method"] for report in result.reports] == ["select"] * 2

    # A second context would take some 500 MiB more.
    def peak_memory(**variables):
        job = node.start(mpi.mpirun, "-n", *run.args[1:], "-nsteps", 3000, **variables)
        peak = 0
        while job.poll() is None:
            peak = max(peak, int(smi(node, "--query-gpu=memory.used")[0][0]))
        assert job.returncode == 0
        return peak
    assert 500 < peak_memory() < peak_memory(LD_PRELOAD=None) + 100


def test_the_verdict_names_the_gpu_and_the_driver(node, build, mpi, with_summary):
    result = node.launch(mpi, 2, build.probe(mpi, RUNTIMES[-1]), "init", "work", "pause=500", **settings(usage="yes"))
    (name, driver), = smi(node, "--query-gpu=name,driver_version")
    assert f"{name}, driver {driver}, CUDA " in result.warned(times=0).err and "\nBusy " in result.err


@EACH_RUNTIME
@pytest.mark.parametrize("steps, used", [("work", 1), ("set=0 work", 1), ("visit set=0 work", 1), ("", 0)])
def test_a_rank_has_used_its_gpu_only_if_it_worked(node, build, mpi, runtime, steps, used):
    *_, end = node.launch(mpi, 1, build.probe(mpi, runtime), "init", *steps.split(),
                          **settings(usage="yes", report="json")).ok().reports
    assert len(end["usage"]) == used


@pytest.mark.parametrize("framework", ["torch", "cupy", "numba", "jax"])
@pytest.mark.parametrize("context", ["early", "always"])
def test_so_has_one_that_works_through_a_framework(node, mpi, python_with, framework, context):
    *_, end = node.launch(mpi, 1, python_with(framework), PROGRAMS / "frameworks.py", framework, "mpi-first",
                          XLA_PYTHON_CLIENT_PREALLOCATE="false",
                          **settings(usage="yes", report="json", context=context)).ok().reports
    assert len(end["usage"]) == 1
