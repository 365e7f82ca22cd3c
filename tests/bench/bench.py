"""Runs each pair side by side, interleaved, and prints the median ratio and its quartiles.

Arguments name the benchmarks to run; with none, all that this machine can run. BENCH_ROUNDS scales
the number of pairs. BENCH_CUDA_MPI names the prefix of a CUDA-aware Open MPI, BENCH_GROMACS the
gmx_mpi of a CUDA build in one prefix with its Open MPI, BENCH_OPENMM the prefix of conda-forge's OpenMM,
and BENCH_XML a recorded node."""
import os
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from auto import auto_linear, auto_memory, auto_openmm, auto_openmm_no_mps, auto_resnet  # noqa: E402
from copies import selftest  # noqa: E402
from ensembles import by_memory, hand_over, long_queue, openmm, pytorch, queue, waiting  # noqa: E402
from gpu_sharing import bandwidth, gromacs, mps_start, python_bandwidth, stencil  # noqa: E402
from harness import COMMAND, LIBRARY, as_rank, real_gpu_count, settings  # noqa: E402
from measure import HERE, build, figures, host, interleave, nvcc, ready_time, real, show, simulated  # noqa: E402
from posed_node import WITHOUT_PEERS, posed, with_second_context  # noqa: E402
from reading_reports import summary, summary_of_runs, summary_of_usage  # noqa: E402
from tune import tune_gromacs, tune_stencil  # noqa: E402
from usage import duty, status, usage_cost  # noqa: E402

OBSERVE = settings(enable="observe", report="json", report_file="report.json")


def ready():
    for ranks, rounds in ((1, 61), (8, 11)):
        show(f"launch until ready, {ranks} ranks, against patched", "ms", *interleave(
            rounds, ready_time(ranks), ready_time(ranks, "-DPATCHED", LD_PRELOAD=None)))


def observe():
    for ranks, rounds in ((1, 31), (8, 9)):
        show(f"launch until ready, {ranks} ranks, observed, against bare", "ms", *interleave(
            rounds, ready_time(ranks, **OBSERVE), ready_time(ranks, LD_PRELOAD=None)))


def near():
    show("launch until ready, cpus = near, against keep", "ms",
         *interleave(21, ready_time(1, **settings(cpus="near", strict="yes")), ready_time(1)))


def calls():
    program = nvcc("calls.cu", "-cudart", "shared")

    def side(device=0, **variables):
        return lambda: figures(real.run("taskset", "-c", 2, program, device, **{**as_rank(device), **variables}))

    bare, folded, redirected, *preloaded = interleave(
        15, side(LD_PRELOAD=None), side(3, **posed(build)), side(**with_second_context(build), **WITHOUT_PEERS),
        side(**settings(method="mask")),
        side(**settings(method="select")), side(**OBSERVE))
    show("cudaSetDevice(3), folded, ns more", "ns", folded, bare, 1, subtract=True)
    show("cudaSetDevice(0), redirected, ns more", "ns", redirected, bare, 1, subtract=True)
    show("kernel launch, redirected", "ns", redirected, bare, 0)
    for method, ours in zip(("mask", "select", "observe"), preloaded):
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


ON_A_GPU = (bandwidth, python_bandwidth, stencil, gromacs, mps_start, ready, observe, near, calls, wrapper, nvml,
            duty, usage_cost, status, openmm, pytorch, hand_over, by_memory, selftest, auto_openmm, auto_resnet,
            auto_linear, auto_openmm_no_mps, auto_memory, tune_stencil, tune_gromacs)
ANYWHERE = (start, dlsym, choosing, plan, summary, summary_of_runs, summary_of_usage, queue, waiting, long_queue)
NEEDS = {bandwidth: "BENCH_CUDA_MPI", python_bandwidth: "BENCH_CUDA_MPI", plan: "BENCH_XML",
         **dict.fromkeys([gromacs, tune_gromacs], "BENCH_GROMACS"),
         **dict.fromkeys([openmm, auto_openmm, auto_openmm_no_mps], "BENCH_OPENMM")}


def obstacle(benchmark):
    if benchmark in ON_A_GPU and not real_gpu_count():
        return "no real GPU"
    if benchmark in NEEDS and NEEDS[benchmark] not in os.environ:
        return f"{NEEDS[benchmark]} is not set"
    return None


if __name__ == "__main__":
    known = {function.__name__: function for function in (*ON_A_GPU, *ANYWHERE)}
    if set(sys.argv[1:]) - set(known):
        sys.exit(f"the benchmarks are: {' '.join(known)}")
    for name in sys.argv[1:] or known:
        if obstacle(known[name]):
            print(f"{name}: skipped, {obstacle(known[name])}")
        else:
            known[name]()
