"""Types a section of the manual into one shell, on an installed copy, and compares what it prints."""
import re
import shlex
import shutil
import socket

from harness import BUILD, MPS_CONTROL, ROOT, RUNTIME
from topologies import made_up


def steps_in(text):
    """Each command that follows a $, with what it is shown to print."""
    return re.findall(r"^\$ (.*\n(?:> .*\n)*)((?:(?!\$|```).*\n)*)", text, re.M)


SECTIONS = {f"{page.stem}: {title}": steps_in(text) for page in sorted(ROOT.glob("docs/*.md"))
            for title, text in re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", page.read_text(), re.M | re.S)}
SAMPLES = "tasks: Build the samples"


def tasks_for(place, word=""):
    """The sections that need a real Slurm, a real GPU, or only the simulated node."""
    typed = {task: "".join(command for command, _ in steps) for task, steps in SECTIONS.items() if steps}
    return [task for task, text in typed.items() if word in text and task != SAMPLES and place == (
        "slurm" if "sbatch" in text else "gpu" if re.search("nvcc|ncu", text) else "simulated")]


def install(node):
    """The build under test, as `make install PREFIX=$HOME/.local` places it."""
    staged, prefix = node.directory / ".build", node.directory / ".local"
    staged.mkdir()
    for path in [BUILD / "gpuaffinity", *BUILD.glob("*.so")]:
        shutil.copy(path, staged)
    node.run("sh", "scripts/install", "install", staged, "0", *staged.glob("*-*.so"), cwd=ROOT, DESTDIR="/",
             PREFIX=prefix, BINDIR=prefix / "bin", LIBDIR=prefix / "lib", MANDIR=prefix / "share/man",
             SYSCONFDIR=prefix / "etc").ok()
    node.env["PATH"] = f"{prefix}/bin:{node.env['PATH']}"


def provide_stand_ins(node):
    """A CUDA Toolkit, MPS, and what `lstopo node.xml` would record."""
    toolkit = node.directory / ".cuda"
    shutil.copytree(ROOT / "tests/sim/include", toolkit / "include")
    (toolkit / "lib64").mkdir()
    node.run("ar", "rc", toolkit / "lib64/libcudart_static.a", RUNTIME / "static.o").ok()
    node.write("node.xml", made_up([1, 1, 0, 0], threads=1))
    node.env.update(CUDA_HOME=toolkit, PATH=f"{MPS_CONTROL.parent}:{node.env['PATH']}")


def follow(node, mpi, task):
    node.env["LD_PRELOAD"] = None
    node.use(mpi)
    install(node)
    if "SIM_RECORD" in node.env:
        provide_stand_ins(node)
    type_in(node, SECTIONS[SAMPLES] + SECTIONS[task], f"""
        mpicc() {{ command {shlex.join(map(str, mpi.cc))} "$@"; }}
        module() {{ eval "$(modulecmd bash "$@")"; }}""")


# What differs from one run or GPU to the next: bars, models, measurements and ids.
FIGURES = r"[█░]{10}|NVIDIA H\d+|[\d.]+(?:%| GiB| s\b)|\d{5,}"


def type_in(node, steps, prelude):
    script = f"set -e; exec 2>&1\n{prelude}\n"
    script += "".join(command.replace("\n> ", "\n") + "echo @@@\n" for command, _ in steps)
    outputs = re.sub(rf"\b{re.escape(socket.gethostname())}\b", "node1", node.run("bash", "-c", script).ok().out)
    assert outputs.count("@@@\n") == len(steps)
    for (command, shown), printed in zip(steps, outputs.split("@@@\n")):
        expected = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
        assert re.fullmatch(expected, " ".join(printed.split())), f"{command}{printed}"
