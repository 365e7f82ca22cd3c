"""What the benchmarks share: two nodes, compilers, and interleaved pairs."""
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import mpis
from harness import Builder, Node

HERE = Path(__file__).resolve().parent
SCRATCH = tempfile.TemporaryDirectory()
build = Builder(SCRATCH.name)
real, simulated = Node(SCRATCH.name, simulated=False), Node(SCRATCH.name)


def figures(result):
    return [float(line) for line in result.ok().lines]


def interleave(rounds, *sides):
    """For each side, its figures in every round. The order rotates, and a first round warms up."""
    samples = [[] for _ in sides]
    for turn in range(1 + max(3, round(rounds * float(os.environ.get("BENCH_ROUNDS", 1))))):
        for step in range(len(sides)):
            side = (turn + step) % len(sides)
            samples[side].append(sides[side]())
    return [side[1:] for side in samples]


def show(title, unit, ours, theirs, column=0, subtract=False):
    ours, theirs = ([sample[column] for sample in side] for side in (ours, theirs))
    pairs = [a - b if subtract else a / b for a, b in zip(ours, theirs)]
    low, middle, high = statistics.quantiles(pairs, n=4, method="inclusive")
    form = "+.1f" if subtract else ".3f"
    print(f"{title:52} {middle:{form}} ({low:{form}} to {high:{form}}, {len(pairs)} pairs)  "
          f"{statistics.median(ours):.1f} against {statistics.median(theirs):.1f} {unit}, "
          f"the pairs {statistics.median(a - b for a, b in zip(ours, theirs)):+.1f} apart, "
          f"least {min(ours):.1f} against {min(theirs):.1f}", flush=True)


def host(node, *arguments, **variables):
    program = build.program(HERE / "host.c", "-O2")
    return lambda: figures(node.run(program, *arguments, **{"LD_PRELOAD": None, **variables}))


def nvcc_flags(mpi):
    """What mpicc would add, in a form that nvcc takes."""
    words = subprocess.run([*mpi.cc, "-show"], capture_output=True, text=True).stdout.split()
    return [*(word for word in words if word[:2] in ("-I", "-L", "-l")), "-DOMPI_SKIP_MPICXX",
            "-DMPICH_SKIP_MPICXX", *(["-Xlinker", f"-rpath={mpi.prefix}/lib"] if mpi.prefix else [])]


def nvcc(source, *flags):
    return build(Path(source).stem, "-O2", HERE / source, *flags, compiler=["nvcc"])


def system_mpi():
    return next(filter(None, mpis.under_test().values()))


def ready_time(ranks, *flags, **variables):
    mpi = system_mpi()
    program = nvcc("ready.cu", *flags, *nvcc_flags(mpi))

    def side():
        start = time.monotonic()
        return [1e3 * (figures(real.launch(mpi, ranks, program, **variables))[0] - start)]
    return side
