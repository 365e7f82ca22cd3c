"""GCC's and LLVM's own offloading libraries on the simulated node, as far as choosing a device and allocating."""
import os
import subprocess
from pathlib import Path

import pytest
from cures import blocks_of, paste
from harness import DRIVER_FILE, only_system_mpich, settings, wait_until
from working_jobs import CROWDED, SPREAD

LIBRARIES = ["gcc-openmp", "gcc-openacc", "llvm-14", "llvm-19"]


def llvm_flags(version):
    directory = next((path for root in ("/", os.environ.get("TEST_LLVM_ROOT", "/"))
                      if (path := Path(root, f"usr/lib/{version}/lib")).exists()), Path("absent"))
    library = sorted(directory.glob("libomptarget.so*")) or pytest.skip(f"{version} has no offloading library here")
    return ["-DLLVM", library[0], directory / "libomp.so.5", f"-Wl,-rpath,{directory}"]


def gcc_flags(name):
    plugin = "libgomp-plugin-nvptx.so.1"
    if subprocess.run(["gcc", f"-print-file-name={plugin}"], capture_output=True, text=True).stdout.strip() == plugin:
        pytest.skip(f"{plugin} is not installed")
    return ["-foffload=disable", *(["-fopenmp"] if name == "gcc-openmp" else ["-DOPENACC", "-fopenacc"])]


@pytest.fixture
def program(node, build, mpi):
    (node.directory / "libcuda.so").symlink_to(DRIVER_FILE)  # the name that LLVM opens
    node.env["LD_LIBRARY_PATH"] += f":{node.directory}"
    return lambda name: build.program("offloading.c", *(llvm_flags if "llvm" in name else gcc_flags)(name), mpi=mpi)


def outcome(node, mpi, *command, **variables):
    node.forget()
    result = node.launch(mpi, 4, *command, **variables).ok()
    return sorted(result.lines), result.err, node.gpus("work", mpi)


@only_system_mpich
@pytest.mark.parametrize("name", LIBRARIES)
@pytest.mark.parametrize("order", ["0,1,2,3", "3,2,1,0", "2,0,3,1"])
def test_a_program_that_picks_is_as_without_us(node, mpi, program, name, order):
    ours = outcome(node, mpi, program(name), order)
    assert ours == outcome(node, mpi, program(name), order, LD_PRELOAD=None) and ours[2] == order.replace(",", " ")


@only_system_mpich
@pytest.mark.parametrize("name", LIBRARIES)
@pytest.mark.parametrize("order", [[], ["0,0,0,0"]], ids=["default", "picks-0"])
def test_a_crowded_one_hears_the_same_and_is_spread_unless_it_opens_every_gpu(node, mpi, program, name, order):
    lines, err, gpus = outcome(node, mpi, program(name), *order, LD_PRELOAD=None)
    assert (lines, gpus) == ([f"rank {rank}: device 0 of 4" for rank in range(4)], CROWDED)
    assert outcome(node, mpi, program(name), *order) == (lines, err, CROWDED if name == "llvm-19" else SPREAD)
    assert name == "llvm-19" or node.contexts_left(mpi) == SPREAD


@only_system_mpich
@pytest.mark.parametrize("enable", ["yes", "observe"])
def test_summary_then_names_the_mask_which_spreads_it(node, mpi, program, with_summary, enable):
    node.configure(f"enable = {enable}\n")
    report = node.launch(mpi, 4, program("llvm-19"), **settings(report="json")).ok().err
    assert "method = mask" in paste(node, blocks_of(node.summary(report).out)["idle-gpus"])
    assert outcome(node, mpi, program("llvm-19"))[1:] == ("", SPREAD)


@only_system_mpich
def test_but_finds_nothing_where_such_a_program_picks(node, mpi, program, with_summary):
    report = node.launch(mpi, 4, program("llvm-19"), "3,2,1,0", **settings(report="json")).ok().err
    assert not blocks_of(node.summary(report).out)


@only_system_mpich
def test_doctor_and_status_name_the_mask_too(node, mpi, program):
    node.use(mpi)
    assert "method = mask" in node.command("doctor", program("llvm-19")).out
    assert "method = mask" not in node.command("doctor", program("llvm-14")).out
    node.start(mpi.mpirun, "-n", 4, program("llvm-19"), SIM_HOLD_WORK="event.never")
    wait_until(lambda: len(node.events("work")) == 4)
    assert "method = mask" in node.command("status").out
