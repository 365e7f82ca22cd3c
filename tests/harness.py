"""Building test programs, and running them on a simulated node that keeps its own record."""
import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("TEST_BUILD", "build")
LIBRARY = BUILD / "libgpuaffinity.so"
MODULE = BUILD / "libgpuaffinity-locality.so"
COMMAND = BUILD / "gpuaffinity"
PROGRAMS = ROOT / "tests/programs"
DRIVER, NVML, RUNTIME = (BUILD / "sim" / name for name in ("driver", "nvml", "runtime"))
DRIVER_FILE = DRIVER / "libcuda.so.1"
MPS_CONTROL = BUILD / "sim/bin/nvidia-cuda-mps-control"
WITNESS = RUNTIME / "libwitness.so"
C_FLAGS = ["-D_GNU_SOURCE", f"-I{ROOT}/shim", f"-I{ROOT}/tests/sim/include"]
OWN_NAMESPACE = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
TIMEOUT = int(os.environ.get("TEST_TIMEOUT", 120))  # only to end a hang


def need(*tools):
    for tool in tools:
        if not shutil.which(str(tool)):
            pytest.skip(f"{tool} is not installed")


def need_locality():
    if not MODULE.exists():
        pytest.skip("the locality module is not built: hwloc 2 is not installed")


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.005)


def toolkit_files(pattern):
    """Files of NVIDIA's Toolkits: those in TEST_CUDA, a list of prefixes, or else the usual one."""
    prefixes = os.environ.get("TEST_CUDA") or os.environ.get("CUDA_HOME") or "/usr/local/cuda"
    found = {}
    for prefix in prefixes.split(":"):
        for directory in (".", "targets/*"):
            found.update((path.resolve(), path) for path in Path(prefix).glob(f"{directory}/{pattern}"))
    return sorted(found.values())


RUNTIMES = [path for name in (".so.1[123]", ".so.11.0", "_static.a") for path in toolkit_files(f"lib*/libcudart{name}")]
EACH_RUNTIME = pytest.mark.parametrize("runtime", RUNTIMES, ids=lambda path: "/".join(path.resolve().parts[-3:]))


def shared_runtime(version="13"):
    return RUNTIME / f"libcudart.so.{version}"


def runtime_flags(runtime):
    """How to link a stand-in runtime, "static" or a version, or a real one at a path."""
    if runtime == "static":
        return [RUNTIME / "static.o", "-ldl", "-lpthread"]
    path = runtime if isinstance(runtime, Path) else shared_runtime(runtime)
    return [path, f"-Wl,-rpath,{path.parent}", "-ldl", "-lrt", "-lpthread"]


def made_once(directory, make):
    """Has make(directory) fill a directory, in whichever of the test processes comes first."""
    directory.mkdir(parents=True, exist_ok=True)
    with open(f"{directory}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.exists(f"{directory}.made"):
            make(directory)
            Path(f"{directory}.made").touch()
    return directory


class Builder:
    """Compiles each distinct command once."""

    def __init__(self, directory):
        self.directory = Path(directory)

    def __call__(self, name, *arguments, compiler=("cc",), mpi=None):
        argv = tuple(map(str, [*compiler, *arguments, *(mpi.libraries if mpi else [])]))

        def compile_in(directory):
            need(compiler[0])
            path = (mpi.path if mpi else "") + os.environ["PATH"]
            done = subprocess.run([*argv, "-o", directory / name], capture_output=True, text=True,
                                  env={**os.environ, "PATH": path}, cwd=directory)
            assert done.returncode == 0, done.stderr
        return made_once(self.directory / hashlib.sha1(repr((name, argv)).encode()).hexdigest()[:12], compile_in) / name

    def program(self, source, *flags, name=None, mpi=None, compiler="cc"):
        return self(name or Path(source).stem, *C_FLAGS, PROGRAMS / source, *flags, "-ldl",
                    "-lpthread", compiler=mpi.cc if mpi else [compiler], mpi=mpi)

    def library(self, source, *flags, name=None, mpi=None):
        return self.program(source, "-shared", "-fPIC", "-O2", *flags, mpi=mpi,
                            name=name or f"lib{Path(source).stem}.so")

    def probe_library(self, runtime="static", name=None):
        """The probe's steps in a library, which calls its own runtime and not the program's."""
        return self.library("probe.c", "-DAS_LIBRARY", "-Wl,-Bsymbolic", *runtime_flags(runtime), name=name)

    def probe(self, mpi=None, runtime="13", *flags, compiler="cc", name=None):
        with_mpi = ["-DWITH_MPI", *witness_flags()] if mpi else []
        return self.program("probe.c", *flags, *with_mpi, *runtime_flags(runtime), mpi=mpi,
                            compiler=compiler, name=name)


def witness_flags():
    return ["-Wl,--no-as-needed", WITNESS, f"-Wl,-rpath,{RUNTIME}"]


def static_program(node, build):
    source = node.write("static.c", '#include <stdio.h>\n#include <stdlib.h>\n'
                                    'int main(void) { return puts(getenv("CUDA_VISIBLE_DEVICES")) < 0; }')
    return build("static", "-static", source)


def as_rank(local, size=4, world=None, world_size=None):
    """The variables of a rank, for tests in which no launcher is at stake."""
    return {"MPI_LOCALRANKID": local, "MPI_LOCALNRANKS": size,
            "PMI_RANK": local if world is None else world, "PMI_SIZE": world_size or size}


def as_planned(report):
    """Without what only a real run can know."""
    unknown = ["pid", "launcher", "time", "job", "user", "program", "node_cpus", "context_ready", "launch",
               "ensemble", "task_runner", "waited_seconds", "redirected", "id"]
    return {**report, **dict.fromkeys(unknown), "affinity": report["cpus"]}


def settings(**keys):
    return {f"GPUAFFINITY_{key.upper()}": value for key, value in keys.items()}


def prose(result):
    return " ".join(result.out.split())


class Result:
    stop_statuses = {125}

    def __init__(self, status, out, err):
        # Open MPI prints this when it loses a harmless race with its own ssh agent.
        err = re.sub(r".* plm:[rs]sh: Warning: setpgid.*\n", "", err)
        self.status, self.out, self.err = status, out, err
        self.lines = out.splitlines()
        self.messages = [line for line in err.splitlines() if line.startswith("gpuaffinity:")]
        self.warnings = [line for line in self.messages if ": warning: " in line]

    @property
    def reports(self):
        found = [json.loads(line) for line in (self.out + self.err).splitlines() if line[:1] == "{"]
        return sorted(found, key=lambda report: report.get("rank") or 0)

    def ok(self):
        assert self.status == 0, f"status {self.status}\n{self.out}\n{self.err}"
        return self

    def silent(self):
        assert (self.status, self.out, self.err) == (0, "", ""), self.out + self.err
        return self

    def stopped(self, *words):
        assert self.status in self.stop_statuses, f"status {self.status}\n{self.out}\n{self.err}"
        assert any(": error: " in line and all(word in line for word in words)
                   for line in self.messages), self.err
        return self

    def warned(self, *words, times=1):
        self.ok()
        assert len(self.warnings) == times, self.err
        assert all(word in line for word in words for line in self.warnings), self.err
        return self


class Node:
    """A clean environment with the library preloaded. A variable given as None is unset."""

    def __init__(self, directory, simulated=True):
        self.directory = Path(directory)
        self.env = {"PATH": os.environ["PATH"], "HOME": self.directory, "LD_PRELOAD": LIBRARY,
                    "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH")}
        if simulated:
            self.env.update(LD_LIBRARY_PATH=f"{DRIVER}:{NVML}", SIM_RECORD=self.directory,
                            CUDA_MPS_PIPE_DIRECTORY=self.directory / "mps")
        self.started, self.wrapper = [], []

    def start(self, *argv, stdin=subprocess.PIPE, cwd=None, **variables):
        env = {name: str(value) for name, value in {**self.env, **variables}.items()
               if value is not None}
        process = subprocess.Popen([*self.wrapper, *map(str, argv)], env=env, cwd=cwd or self.directory,
                                   stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                                   text=True, errors="replace", start_new_session=True)
        self.started.append(process)
        return process

    def run(self, *argv, input=None, timeout=TIMEOUT, **variables):
        """With no `input`, stdin stays open and empty: Hydra fails if its input ends just as its ranks do."""
        reader, writer = os.pipe()
        with open(reader) as empty, open(writer, "w"):
            process = self.start(*argv, stdin=empty if input is None else subprocess.PIPE, **variables)
            out, err = process.communicate(input, timeout=timeout)
        self.started.remove(process)
        return Result(process.returncode, out, err)

    def hold(self, count, *argv, **variables):
        """Starts processes together, and returns them once each has said "holding"."""
        processes = [self.start(*argv, **variables) for _ in range(count)]
        for process in processes:
            assert process.stdout.readline() == "holding\n"
        return processes

    def use(self, mpi):
        """Makes it the MPI whose mpirun is on PATH."""
        link = self.directory / f"{mpi.name}-bin/mpirun"
        if not mpi.prefix and not link.exists():
            link.parent.mkdir()
            link.symlink_to(mpi.mpirun)
            link.with_name("hydra_pmi_proxy").symlink_to(Path(mpi.mpirun).with_name("hydra_pmi_proxy"))
        self.env.update(mpi.env, PATH=f"{mpi.path}{link.parent}:{self.env['PATH']}")

    def launch(self, mpi, ranks, *argv, **variables):
        self.use(mpi)
        result = self.run(mpi.mpirun, "-n", ranks, *argv, **variables)
        if mpi.is_intel:  # whose mpiexec at times dies of SIGPIPE on an abort, with any program
            result.stop_statuses = {125, 141}
        return result

    def command(self, *argv, **variables):
        return self.run(COMMAND, *argv, **{"LD_PRELOAD": None, **variables})

    def summary(self, text, *flags, **variables):
        return self.command("summary", *flags, "-", input=text, **variables)

    def start_daemon(self, gpus, directory="mps"):
        """Someone else's MPS daemon for these GPUs. Returns its pipe directory."""
        pipes = self.directory / directory
        pipes.mkdir(exist_ok=True)
        self.start(MPS_CONTROL, "-f", CUDA_MPS_PIPE_DIRECTORY=pipes, CUDA_VISIBLE_DEVICES=gpus, LD_PRELOAD=None)
        wait_until((pipes / "nvidia-cuda-mps-control.pid").exists)
        return pipes

    def write(self, name, content, mode=0o644):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(mode)
        return path

    def script(self, name, body):
        return self.write(name, f"#!/bin/sh\n{body}\n", 0o755)

    def configure(self, content):
        self.env["GPUAFFINITY_CONFIG"] = self.write("job.conf", content)

    def events(self, kind, tag=None):
        path = self.directory / "record"
        events = map(json.loads, path.read_text().split("\n")[:-1] if path.exists() else [])  # whole lines only
        return [event for event in events
                if event["event"] == kind and tag in (None, event.get("SIM_TAG"))]

    def forget(self):
        for path in [self.directory / "record", *self.directory.glob("event.*")]:
            path.unlink(missing_ok=True)

    def gpus(self, kind, by=None, tag=None):
        """For each process with such events, their GPUs joined by +: by rank, else as they came."""
        events = self.events(kind, tag)
        if by:
            events.sort(key=lambda event: int(event[getattr(by, "rank_variable", by)]))
        processes = {}
        for event in events:
            processes.setdefault(event["pid"], []).append(event["gpu"] or "none")
        return " ".join("+".join(gpus if kind == "context" else dict.fromkeys(gpus))
                        for gpus in processes.values())

    def contexts_left(self, by):
        """For each rank that made a context, the GPUs on which it has one in the end."""
        left = {}
        for event in sorted(self.events("context") + self.events("destroy"), key=lambda event: (
                int(event[by.rank_variable]), event["event"])):
            gpus = left.setdefault(event["pid"], [])
            gpus.append(event["gpu"]) if event["event"] == "context" else gpus.remove(event["gpu"])
        return " ".join("+".join(gpus) or "none" for gpus in left.values())

    def expect(self, gpus, by=None, before_mpi=True):
        """Each rank worked on its GPU, in the one context it has, current when MPI started."""
        assert self.gpus("work", by) == gpus
        assert self.gpus("context", by) == gpus
        if before_mpi:
            assert self.gpus("mpi", by) == gpus

    def uuid(self, gpu):
        return self.command("devices", "--json").reports[0]["gpus"][gpu]["uuid"]

    def close(self):
        for process in self.started:
            if process.poll() is None:
                process.terminate()  # lets a launcher end its ranks
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(3)
            # Once a process is reaped and its group is empty, its id may go to a stranger.
            if process.returncode is None or not Path(f"/proc/{process.pid}").exists():
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def processes(node, word=""):
    """The live processes of this simulated node with that word in their command."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"SIM_RECORD={node.env['SIM_RECORD']}\0".encode() in (entry / "environ").read_bytes() and \
                    word in (entry / "cmdline").read_text().replace("\0", " "):
                found.append(int(entry.name))
    return sorted(found)


def only_for(applies):
    """Limits a test that takes `mpi` to the MPIs that have the feature it is about."""
    def decorate(test):
        test.applies_to = applies
        return test
    decorate.applies = applies
    return decorate


only_system_mpich = only_for(lambda mpi: not mpi.is_open_mpi and not mpi.prefix)
only_system_open_mpi = only_for(lambda mpi: mpi.is_open_mpi and not mpi.prefix)


def real_gpu_count():
    if not shutil.which("nvidia-smi"):
        return 0
    return subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout.count("GPU-")
