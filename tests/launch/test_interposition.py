"""Programs that are none of our business, and the ways in which a preloaded library goes wrong."""
import re
import subprocess
import sys

import pytest
from harness import (COMMAND, DRIVER_FILE, LIBRARY, NVML, PROGRAMS, as_rank, need, only_system_mpich, runtime_flags,
                     settings)
from runtime_calls import FOLDED, FOLDED_IN_DRIVER

EXPORTS = {
    "_exit", "_Exit", "dlsym", "__asan_default_options", *FOLDED_IN_DRIVER,
    *(p + name for p in ("", "P") for name in ("MPI_Init", "MPI_Init_thread", "MPI_Session_init")),
    *(f"{name}@libcudart.so.{version}" for version, calls in FOLDED.items() for name in calls),
}


def output(*argv):
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


def test_exported_symbols_are_the_fixed_list():
    rows = [line.split() for line in output("nm", "-D", "--defined-only", LIBRARY).splitlines()]
    assert {name for _, kind, name in rows if kind.isupper() and kind != "A"} == EXPORTS


@pytest.mark.parametrize("binary", [LIBRARY, COMMAND], ids=["library", "command"])
def test_glibc_alone_is_needed(binary):
    needed = set(re.findall(r"NEEDED.*\[(.*?)\.so", output("readelf", "-d", binary)))
    assert "libc" in needed
    assert needed <= {"libc", "libdl", "libpthread", "ld-linux-x86-64", "ld-linux-aarch64"}


@pytest.fixture
def loud(node):
    """A rank for which any action at all would show."""
    node.env.update(as_rank(1), **settings(report="text", polcy="x"))
    return node


def alike(node, *argv, preload="", **variables):
    results = [node.run(*argv, LD_PRELOAD=list_, **variables)
               for list_ in (preload.format(""), (preload or "{}").format(LIBRARY))]
    without, with_it = [(result.status, result.out, result.err) for result in results]
    assert with_it == without
    return results[1].ok()


@pytest.mark.parametrize("argv, expected", [
    (["bash", "-c", "env | grep -v -e LD_PRELOAD -e ^_= | sort | md5sum; (echo $((6 * 7)))"], "42"),
    ([sys.executable, "-c", "import ctypes, json, ssl; print(ctypes.CDLL(None).abs(-42))"], "42"),
    (["node", "-e", "console.log(6 * 7)"], "42"),
    (["java", "Answer.java"], "42"),
    (["git", "hash-object", "Answer.java"], ""),
    (["gdb", "-nx", "-batch-silent", "-ex", "run", "--args", "sh", "-c", "echo 42"], "42"),
    (["valgrind", "-q", "--error-exitcode=9", "sh", "-c", "echo 42"], "42"),
], ids=lambda value: value[0].split("/")[-1] if isinstance(value, list) else "")
def test_everyday_programs_behave_as_without_it(loud, argv, expected):
    need(argv[0])
    loud.write("Answer.java", "class Answer { public static void main(String[] arguments) {"
                              " System.out.println(6 * 7); } }")
    assert expected in alike(loud, *argv).out


def test_lookups_errno_and_dlerror_are_as_without_it(loud, build):
    result = alike(loud, build.program("bystander.c"))
    assert "default cuInit: in nothing, errno 42, an error that names it" in result.lines


def test_errno_and_dlerror_survive_the_choice(node, build):
    result = node.run(build.program("loader.c"), "init", SIM_RECORD=None, **as_rank(1))
    assert result.lines == ["cuInit 0, errno 42, no error"]


def test_a_bystander_makes_no_system_call_beyond_loading_the_library(loud, build):
    need("strace")

    def calls(preload):
        trace = loud.run("strace", "-qq", "-e", "trace=%file,%network,write,clone,clone3", "-E",
                         f"LD_PRELOAD={preload}", build.program("bystander.c"), LD_PRELOAD=None).ok()
        return re.findall(r'^(\w+)\((?:AT_FDCWD, )?("[^"]*")?', trace.err.replace(str(preload), "IT"), re.M)
    assert calls(LIBRARY) == calls(build.library("empty.c", "-Wl,--no-as-needed", "-lc"))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitized_programs(loud, build, compiler, sanitizer):
    need(compiler)
    flag = f"-fsanitize={sanitizer}"
    if subprocess.run([compiler, flag, "-xc", "-", "-o", loud.directory / "try"], text=True,
                      input="int main(void) { return 0; }", capture_output=True).returncode:
        pytest.skip(f"{compiler} lacks the runtime for {flag}")
    fixed = ["setarch", "-R"]  # older sanitizers cannot cope with the randomness of newer kernels
    alike(loud, *fixed, build.program("bystander.c", flag, compiler=compiler))
    probe = build.probe(None, "static", flag, compiler=compiler)
    loud.run(*fixed, probe, "thread", "work", GPUAFFINITY_POLCY=None).ok()
    assert loud.gpus("work") == "1"


def test_a_rank_is_clean_under_valgrind(node, build):
    need("valgrind")
    node.run("valgrind", "-q", "--error-exitcode=9", "--leak-check=full",
             "--errors-for-leak-kinds=definite", "--show-leak-kinds=definite", build.probe(), "work",
             **as_rank(1), **settings(report="json", report_file="report", policy="first-free",
                                      export="A=%g")).silent()
    assert (node.directory / "report").exists()


ORDERS = pytest.mark.parametrize("order", ["{0}:{1}", "{1}:{0}"], ids=["ours-first", "ours-last"])


@ORDERS
def test_another_preload_still_finds_its_next_definition(loud, build, order):
    tracer = build.library("interposer.c", "-DPUTS")
    result = alike(loud, build.program("bystander.c"), "hello", preload=order.format("{}", tracer))
    assert result.lines == ["puts traced", "hello"] * 2


@ORDERS
def test_a_cuinit_tracer_is_entered_once(node, build, order):
    preload = order.format(LIBRARY, build.library("interposer.c", "-DCUINIT"))
    result = node.run(build.program("driver_api.c", DRIVER_FILE), "linked", LD_PRELOAD=preload, **as_rank(2),
                      **settings(method="mask"))
    assert result.ok().lines == ["cuInit traced"]
    assert [event["CUDA_VISIBLE_DEVICES"] for event in node.events("init")] == ["2"]


def test_another_dlsym_hook_is_chained_to_and_run_puts_ours_first(node, build):
    hook = build.library("interposer.c", "-DDLSYM")
    result = node.run(COMMAND, "run", build.probe(None, "static"), "work", LD_PRELOAD=hook, **as_rank(2),
                      **settings(method="select"))
    assert (result.ok().lines, node.gpus("work")) == (["dlsym traced"], "2")


@pytest.mark.parametrize("place", ["{0}:{1}", "{1}:{0}", "linked"])
def test_a_pmpi_profiler_sees_mpi_start_once(node, build, mpi, place):
    if place == "linked":
        program = build.probe(mpi, "13", "-DPROFILER", PROGRAMS / "interposer.c")
    else:
        program = build.probe(mpi)
        node.env["LD_PRELOAD"] = place.format(LIBRARY, build.library("interposer.c", "-DPROFILER", "-Wl,-z,lazy"))
    result = node.launch(mpi, 2, program, "init", "work", **settings(report="json")).ok()
    assert (result.lines, len(result.reports)) == (["MPI_Init traced"] * 2, 2)
    node.expect("0 1", mpi)


def test_a_forwarding_driver_reaches_the_real_one(node, build):
    real = node.write("real/libreal.so", DRIVER_FILE.read_bytes().replace(b"libcuda.so.1", b"libreal.so.1"))
    front = build.library("interposer.c", f'-DFORWARD_TO="{real}"', name="libcuda.so.1")
    result = node.run(build.program("loader.c"), "init", LD_LIBRARY_PATH=f"{front.parent}:{NVML}", **as_rank(2),
                      **settings(method="mask"))
    assert result.ok().out.startswith("forwarded\nforwarded\ncuInit 0")
    assert [event["CUDA_VISIBLE_DEVICES"] for event in node.events("init")] == ["2"]


@pytest.mark.parametrize("way", ["module", "ctypes"])
def test_an_mpi_opened_locally(node, build, mpi, way):
    module = build.library("interposer.c", "-DSTART_MPI", mpi=mpi)
    result = node.launch(mpi, 2, build.program("loader.c"), way, module, **settings(report="text")).ok()
    assert node.gpus("context", mpi) == "0 1"
    assert result.err.count("context made before MPI") == 2


def test_each_of_several_runtimes_gets_its_own_calls(node, build):
    callers = [build.library("interposer.c", "-DTAIL_CALL", *runtime_flags(version), name=f"lib{version}.so")
               for version in ("12", "11.0", "13")]
    result = node.run(build.program("loader.c"), "ask", *callers, **as_rank(1))
    assert result.ok().lines == ["12", "11", "13"]


def test_a_runtime_with_no_versions_is_not_wrapped(node, build):
    plain = build.library("../sim/runtime.c", "-DRUNTIME_VERSION=10020", name="libplain.so")
    caller = build.library("interposer.c", "-DTAIL_CALL", plain)
    assert node.run(build.program("loader.c"), "ask", caller, **as_rank(1)).ok().lines == ["10"]


def test_weak_references_get_an_error_and_nothing_else(loud, build):
    result = loud.run(build.program("loader.c", "-fPIE", "-pie"), "weak").ok()
    assert (result.out, result.err) == ("0 0 0\n", "")


def test_a_setuid_program_ignores_its_callers_settings(loud, build):
    program = build.probe(None, "13", "-DSETUID", "-rdynamic", PROGRAMS / "interposer.c")
    result = loud.run(program, "count", **settings(report_file="made")).ok()
    assert (result.out, result.err, (loud.directory / "made").exists()) == ("count 4\n", "", False)


def test_a_cuinit_from_inside_nvml_does_not_start_the_driver(node, build):
    node.run(build.probe(), "work", SIM_NVML_CALLS_CUINIT=1, **as_rank(2)).silent()
    node.expect("2", before_mpi=False)


def race(build, mpi=None):
    return build.program("race.c", DRIVER_FILE, *runtime_flags("13"), *(["-DWITH_MPI"] if mpi else []), mpi=mpi)


@only_system_mpich  # the quickest to start, 40 times
def test_16_threads_race_into_cuda_and_mpi(node, build, mpi):
    for run in range(40):
        node.forget()
        result = node.launch(mpi, 1, race(build, mpi), "threads", SIM_BUSY=0, **settings(
            report="json", policy="first-free", method=["mask", "select"][run % 2])).ok()
        assert (len(result.reports), result.messages) == (1, [])
        node.expect("1", before_mpi=False)


@pytest.mark.parametrize("way, runs", [("fork", 200), ("getenv", 50), ("dlopen", 10)])
def test_the_choice_survives(node, build, way, runs):
    starter = build.library("interposer.c", "-DCONSTRUCTOR", DRIVER_FILE)
    for run in range(runs):
        node.forget()
        node.run(race(build), way, starter, timeout=30, **as_rank(2), **settings(method="mask"), MALLOC_PERTURB_=85,
                 SIM_NVML_DELAY_MS=20 if way == "dlopen" else run % 3).silent()
        assert {event["CUDA_VISIBLE_DEVICES"] for event in node.events("init")} == {"2"}
