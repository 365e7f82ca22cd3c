"""Hosts and children that a preloaded library could crash, hang or leak into."""
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import COMMAND, LIBRARY, TIMEOUT, as_rank, need, need_locality, only_for, runtime_flags, settings

PERL = """
require DynaLoader;
DynaLoader::dl_load_file($ARGV[0], 0) or die;
$ENV{CUDA_VISIBLE_DEVICES} = 1; $ENV{"NEW$_"} = $_ for 1 .. 99; delete $ENV{HOME};
system "printenv NEW99";
%ENV = () if $ARGV[1];
"""


def python(node, code, **variables):
    return node.run(sys.executable, "-c", f"import ctypes, os, _ctypes\n{code}", **variables)


@pytest.mark.parametrize("clears", [0, 1])
def test_perl_goes_on_changing_its_environment(node, build, clears):
    need("perl")
    starter = build.library("interposer.c", "-DCONSTRUCTOR", "-Wl,--no-as-needed", "-l:libcuda.so.1",
                            f"-L{node.env['LD_LIBRARY_PATH'].split(':')[0]}")
    assert node.run("perl", "-e", PERL, starter, clears, **as_rank(2), MALLOC_CHECK_=3,
                    **settings(method="mask")).ok().lines == ["99"]
    assert node.events("init")[0]["CUDA_VISIBLE_DEVICES"] == "2"


@pytest.mark.parametrize("enable", ["yes", "no"])
def test_mpi_init_reaches_the_definition_in_its_callers_scope(node, build, mpi, enable):
    stub = build.library("interposer.c", "-DSERIAL_MPI", name="libmpiseq.so")
    serial = build.library("interposer.c", "-DSTART_MPI", stub, name="libserial.so")
    parallel = build.library("interposer.c", "-DSTART_MPI", "-O0", name="libparallel.so", mpi=mpi)
    code = f"ctypes.CDLL('{stub}'); real = ctypes.CDLL('{parallel}'); exit(real.start() or real.MPI_Finalize())"
    node.launch(mpi, 2, sys.executable, "-c", f"import ctypes; {code}",
                **settings(enable=enable, context="always")).silent()
    assert node.gpus("context", mpi) == ("0 1" if enable == "yes" else "")
    node.forget()
    assert python(node, f"ctypes.CDLL('{serial}').start()", **settings(enable=enable)).ok().lines == ["the stub"]
    assert node.events("init") == []


def test_a_plug_in_is_closed_and_opened_again(node, build):
    plug_in = build.library("interposer.c", "-DTAIL_CALL", *runtime_flags("13"))
    python(node, f"""import mmap; taken = []
for _ in range(3):
        library = ctypes.CDLL('{plug_in}', os.RTLD_GLOBAL)
        assert library.ask(ctypes.byref(ctypes.c_int())) == 0
        _ctypes.dlclose(library._handle)
        taken += [mmap.mmap(-1, 4096) for _ in range(500)]  # so that it comes back at another address""").silent()


@only_for(lambda mpi: mpi.is_open_mpi)  # Hydra waits for such a child by itself
@pytest.mark.parametrize("closes", ["", "exec <&- >&- 2>&-"], ids=["open", "closed"])
def test_a_child_that_stays_behind_does_not_hold_the_launcher(node, mpi, closes):
    os.mkfifo(node.directory / "gate")
    script = node.script("rank", "setsid cat gate </dev/null >/dev/null 2>&1 &")
    wrapper = node.script("wrapper", f'{closes}\nexec "$@"')
    try:
        node.launch(mpi, 1, wrapper, COMMAND, "run", "--report=json", "--policy=first-free", script).ok()
    finally:
        open(node.directory / "gate", "w").close()


def test_a_script_may_fall_back_when_run_finds_no_program(node, mpi):
    script = node.script("rank", f"{COMMAND} run nosuch 2>/dev/null || echo fallback")
    assert node.launch(mpi, 2, script).ok().lines == ["fallback"] * 2


def test_a_report_into_a_broken_pipe_kills_nobody(node, build):
    reader, writer = os.pipe()
    os.close(reader)
    env = {name: str(value) for name, value in {**node.env, **as_rank(1), **settings(report="text")}.items()}
    done = subprocess.run([build.probe(), "work", "count"], env=env, stdout=subprocess.PIPE, stderr=writer,
                          timeout=TIMEOUT, preexec_fn=lambda: signal.signal(signal.SIGPIPE, signal.SIG_DFL))
    os.close(writer)
    assert (done.returncode, done.stdout) == (0, b"count 4\n")


def test_a_pipe_for_a_topology_and_a_huge_plan_come_to_an_end(node, build):
    need_locality()
    os.mkfifo(node.directory / "pipe")
    node.command("plan", "-n", 1, "--topology", "pipe").stopped("pipe")
    node.run(build.probe(), "work", HWLOC_XMLFILE="pipe", **as_rank(0), **settings(cpus="near")).warned("locality")
    assert "Idle:   none" in node.command("plan", "-n", 65536, "--gpus", 1024, "--policy", "first-free").ok().out


def test_starting_a_helper_calls_no_function_that_others_wrap(node, build):
    tracer = build.library("interposer.c", "-DFILES")
    node.run(build.probe(), "work", LD_PRELOAD=f"{LIBRARY}:{tracer}", GPUAFFINITY_POLICY="first-free").silent()


def test_a_rank_does_not_wait_for_the_kernel_to_enlarge_its_table_of_descriptors(node, build):
    rank, = node.hold(1, build.probe(), "work", "hold", **as_rank(1), **settings(policy="first-free"))
    assert "FDSize:\t64\n" in Path(f"/proc/{rank.pid}/status").read_text()
