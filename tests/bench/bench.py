"""Runs each pair side by side, interleaved, and prints the median ratio and its quartiles.

Arguments name the benchmarks to run; with none, all that this machine can run. BENCH_ROUNDS scales
the number of pairs. BENCH_CUDA_MPI names the prefix of a CUDA-aware Open MPI, and BENCH_XML a
recorded node."""
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import mpis  # noqa: E402
from harness import COMMAND, LIBRARY, Builder, Node, as_rank, real_gpu_count, settings  # noqa: E402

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
          f"{statistics.median(ours):.1f} against {statistics.median(theirs):.1f} {unit}", flush=True)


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


def bandwidth():
    mpi = mpis.in_prefix(Path(os.environ["BENCH_CUDA_MPI"]))
    sizes = {"64 KiB": 64 << 10, "2 MiB": 2 << 20, "64 MiB": 64 << 20}

    def side(preload, *flags):
        program = nvcc("bandwidth.cu", *flags, *nvcc_flags(mpi))
        return lambda: figures(real.launch(
            mpi, 2, "--mca", "opal_cuda_support", 1, program, *sizes.values(), LD_PRELOAD=preload,
            TMPDIR="/dev/shm", OMPI_MCA_btl="self,sm,smcuda", OMPI_MCA_mpi_yield_when_idle=0))

    ours, patched = interleave(11, side(LIBRARY), side(None, "-DPATCHED"))
    as_it_is = [side(None)()] * len(ours)
    for column, size in enumerate(sizes):
        show(f"bandwidth, {size}, against patched", "GB/s", ours, patched, column)
        show(f"bandwidth, {size}, against one run with no preload", "GB/s", ours, as_it_is, column)


def ready_time(ranks, *flags, **variables):
    mpi = next(filter(None, mpis.under_test().values()))
    program = nvcc("ready.cu", *flags, *nvcc_flags(mpi))

    def side():
        start = time.monotonic()
        return [1e3 * (figures(real.launch(mpi, ranks, program, **variables))[0] - start)]
    return side


def ready():
    for ranks, rounds in ((1, 21), (8, 9)):
        show(f"launch until ready, {ranks} ranks, against patched", "ms", *interleave(
            rounds, ready_time(ranks), ready_time(ranks, "-DPATCHED", LD_PRELOAD=None)))


def near():
    show("launch until ready, cpus = near, against keep", "ms",
         *interleave(21, ready_time(1, **settings(cpus="near", strict="yes")), ready_time(1)))


def calls():
    program = nvcc("calls.cu", "-cudart", "shared")

    def side(**variables):
        return lambda: figures(real.run(program, **as_rank(0), **variables))

    bare, *preloaded = interleave(15, side(LD_PRELOAD=None), side(**settings(method="mask")),
                                  side(**settings(method="select")))
    for method, ours in zip(("mask", "select"), preloaded):
        show(f"kernel launch, {method}", "ns", ours, bare, 0)
        show(f"cudaSetDevice, {method}, ns more", "ns", ours, bare, 1, subtract=True)
        show(f"cudaMalloc and cudaFree, {method}, ns more", "ns", ours, bare, 2, subtract=True)


def wrapper():
    script = real.script("bind", 'count=$(nvidia-smi -L | wc -l)\n'
                                 'export CUDA_VISIBLE_DEVICES=$((MPI_LOCALRANKID % count))\nexec "$@"')
    show("gpuaffinity run true, against a shell wrapper", "us", *interleave(
        21, host(real, "start", 3, COMMAND, "run", "true", **as_rank(0)),
        host(real, "start", 3, script, "true", **as_rank(0))))


def nvml():
    """The profile behind `ready` and `wrapper`: NVML's own time, with none of our code."""
    samples, = interleave(21, host(real, "nvml"))
    for step, spent in zip(("load and start", "open one GPU", "stop"), zip(*samples)):
        print(f"NVML, {step:46} {statistics.median(spent) / 1e3:.1f} ms")


def start():
    preloads = (LIBRARY, build.library("empty.c"))
    show("starting true, against an empty library", "us", *interleave(
        201, *(host(real, "start", 50, "true", BENCH_PRELOAD=path) for path in preloads)))

    def resident(path):
        return lambda: [float(real.run("grep", "^Rss", "/proc/self/smaps_rollup", LD_PRELOAD=path).out.split()[1])]
    show("resident memory, KiB more", "KiB", *interleave(41, *map(resident, preloads)), subtract=True)


def dlsym():
    show("a dlsym look-up", "ns", *interleave(31, host(real, "dlsym", LD_PRELOAD=LIBRARY), host(real, "dlsym")))


def choosing():
    program = build.program(HERE / "host.c", "-O2")

    def side(ranks, policy):
        def run():
            spent = []
            for local in range(ranks):  # one by one, and each keeps its claim
                process = simulated.start(program, "choose", SIM_GPUS=8, SIM_RECORD=None,
                                          **as_rank(local, ranks), **settings(policy=policy))
                spent.append(float(process.stdout.readline()))
                process.stdout.close(), process.stderr.close()
            while simulated.started:
                process = simulated.started.pop()
                process.stdin.close(), process.wait()
            return [statistics.mean(spent)]
        return run

    for policy in ("local-rank", "first-free"):
        show(f"choosing, {policy}, 640 ranks against 64", "us", *interleave(5, side(640, policy), side(64, policy)))


def plan():
    xml = os.path.abspath(os.environ["BENCH_XML"])

    def timed(*command):
        quiet = ["sh", "-c", 'exec "$@" > /dev/null', "sh"]
        return host(real, "start", 5, *quiet, *command)

    def planning(ranks):
        return timed(COMMAND, "plan", "-n", ranks, "--topology", xml, "--cpus=near", "--memory=near", "--nic=near")

    few, many, loading = interleave(31, planning(8), planning(1024), timed("hwloc-info", "-i", xml))
    show("plan for 8 ranks, against hwloc-info", "us", few, loading)
    show("plan for 1,024 ranks, against 8", "us", many, few)


def obstacle(benchmark):
    if benchmark in (bandwidth, ready, near, calls, wrapper, nvml) and not real_gpu_count():
        return "no real GPU"
    if benchmark is bandwidth and "BENCH_CUDA_MPI" not in os.environ:
        return "BENCH_CUDA_MPI is not set"
    if benchmark is plan and "BENCH_XML" not in os.environ:
        return "BENCH_XML is not set"
    return None


if __name__ == "__main__":
    known = {function.__name__: function
             for function in (bandwidth, ready, near, calls, wrapper, nvml, start, dlsym, choosing, plan)}
    if set(sys.argv[1:]) - set(known):
        sys.exit(f"the benchmarks are: {' '.join(known)}")
    for name in sys.argv[1:] or known:
        if obstacle(known[name]):
            print(f"{name}: skipped, {obstacle(known[name])}")
        else:
            known[name]()
