"""The simulated node and our declarations, against what is real."""
import re
import subprocess

import mpis
import pytest
from harness import (BUILD, DRIVER_FILE, NVML, PROGRAMS, ROOT, need, only_for, runtime_flags,
                     toolkit_files)


@pytest.mark.parametrize("runtime", ["static", "11.0", "12"])
@pytest.mark.parametrize("gpus", [1, 4])
def test_conformance(node, build, runtime, gpus):
    program = build.program("conformance.c", DRIVER_FILE, NVML / "libnvidia-ml.so.1", *runtime_flags(runtime))
    assert node.run(program, LD_PRELOAD=None, SIM_GPUS=gpus).ok().out.endswith(" passed, 0 failed\n")


def test_the_probe_writes_whole_lines_so_that_ranks_cannot_splice_them(node, build, mpi):
    need("strace")
    result = node.launch(mpi, 1, "strace", "-o", "trace", "-s", 9999, "-e", "trace=write", build.probe(mpi),
                         "init", "threads", "hold", "env=LONG", LONG="x" * 500, input="").ok()
    writes = re.findall(r'^write\(1, "(.*)"', (node.directory / "trace").read_text(), re.M)
    assert writes == [f"{line}\\n" for line in result.lines] and len(writes) >= 3


def test_declarations_agree_with_nvidias_headers():
    need("c++")
    nvml = toolkit_files("include/nvml.h") or pytest.skip("no CUDA Toolkit has nvml.h")
    for header in toolkit_files("include/cuda.h") or pytest.skip("no CUDA Toolkit has cuda.h"):
        done = subprocess.run(["c++", "-std=c++17", "-fsyntax-only", f"-I{ROOT}/shim", f"-I{header.parent}",
                               f"-I{nvml[0].parent}", PROGRAMS / "declarations.cpp"],
                              capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@only_for(lambda mpi: not mpi.is_intel)  # whose runtime package has no mpicc
def test_the_demo_shows_the_fault_and_the_cure(node, mpi):
    node.use(mpi)
    for tool, real in (("mpirun", mpi.mpirun), ("mpicc", mpi.cc[0])):
        node.script(f"bin/{tool}", f'PATH=${{PATH#*:}} exec {real} "$@"')
    lines = node.run(ROOT / "tests/demo", BUILD, cwd=ROOT, LD_PRELOAD=None, LD_LIBRARY_PATH=None, SIM_RECORD=None,
                     CUDA_VISIBLE_DEVICES="", PATH=f"{node.directory}/bin:{node.env['PATH']}").ok().lines
    assert "four simulated" in lines[0]
    assert [line for line in lines if line.startswith("MPI")] == [
        "MPI starts without a CUDA context in 4 ranks", "MPI starts with a CUDA context in 4 ranks"] * 3
    assert "".join(line[-7] for line in lines if line.startswith("rank")) == "1111" "1234" "1111" "1234" "4321" "4321"


@pytest.mark.parametrize("name", ["mpich", "openmpi"])
def test_each_mpi_of_the_system_is_the_one_it_is_named_for(name):
    """Also the one place that says so if an MPI is absent."""
    mpi = mpis.of_system(name) or pytest.skip(f"{name} is not installed, so no test ran under it")
    assert mpi.is_open_mpi == (name == "openmpi")
