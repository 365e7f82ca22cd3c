"""Benchmarks of `auto` on a real GPU. BENCH_SECONDS is how long an ensemble lasts at its best."""
import json
import os
import time

from ensembles import OPENMM_RUN, TORCH_RUN, openmm_variables, seconds_of
from harness import COMMAND
from measure import HERE, real
from mps_by_hand import leaving_no_mps
from usage import without_gpm

MPS = "--mps auto --mps-share auto"


def summed_speed(run, flags, limit, variables):
    for path in real.directory.glob("ready.*"):
        path.unlink()
    line = f"seq {limit} | {COMMAND} run --max-per-gpu {limit} {flags} xargs -P {limit} -I X {run} with-{limit}"
    with leaving_no_mps():
        return sum(map(float, real.run("sh", "-c", line, LD_PRELOAD=None, **variables).ok().lines))


def ensemble(runs, run, flags, limit, variables):
    """The seconds that it takes, and the limit that `auto` had found when each run started."""
    report = real.write("report", "")
    start = time.monotonic()
    with leaving_no_mps():
        real.run("sh", "-c", f"seq {runs} | {COMMAND} run --max-per-gpu {limit} {flags} --report-file report "
                             f"xargs -P {runs} -I X {run}", timeout=600, LD_PRELOAD=None, **variables).ok()
        seconds = time.monotonic() - start
    return seconds, " ".join(f"{line['waited_seconds']:.0f}s:{line.get('auto_limit')}"
                             for line in map(json.loads, report.read_text().splitlines()))


def compare(title, runs, run, flags, limits, variables={}, sides={"auto": {}}):
    speeds = {limit: summed_speed(run, flags, limit, variables) for limit in limits}
    best = max(speeds, key=speeds.get)
    steps = round(speeds[best] * float(os.environ.get("BENCH_SECONDS", 70)) / runs)
    print(f"{title}: steps a second {({limit: round(speed) for limit, speed in speeds.items()})}", flush=True)
    run = f"{run} {steps}"
    in_turn, (fixed, _) = runs * seconds_of(real, run, **variables), ensemble(runs, run, flags, best, variables)
    print(f"{title}: {runs} runs of {steps} steps take {fixed:.1f} s with {best}, "
          f"and would take {in_turn:.0f} s in turn", flush=True)
    for name, more in sides.items():
        seconds, limits_found = ensemble(runs, run, flags, "auto", {**variables, **more})
        print(f"{title}: {name} takes {seconds:.1f} s, {fixed / seconds:.3f} of the best and "
              f"{in_turn / seconds:.2f} times one at a time; waits and limits {limits_found}", flush=True)


def auto_resnet():
    compare("small ResNets, MPS", 32, f"python3 {HERE}/training_run.py resnet", MPS, (8, 11, 16))


def auto_linear():
    compare("linear layers, no MPS", 24, f"python3 {HERE}/training_run.py linear", "", (8, 12, 16))


def auto_openmm():
    compare("OpenMM, MPS", 24, OPENMM_RUN, MPS, (6, 8, 12), openmm_variables(),
            {"auto": {}, "auto without GPM": without_gpm()})


def auto_openmm_no_mps():
    compare("OpenMM, no MPS", 12, OPENMM_RUN, "", (1, 2), openmm_variables())


def auto_memory():
    for late_seconds in (0, 15):
        start = time.monotonic()
        result = real.run("sh", "-c", f"seq 12 | {COMMAND} run --max-per-gpu auto --mps --usage xargs -P 12 -I X "
                                      f"{TORCH_RUN} 50 0.334 {late_seconds}", timeout=600, LD_PRELOAD=None)
        print(f"12 runs that take a third of the memory after {late_seconds} s: status {result.status} after "
              f"{time.monotonic() - start:.0f} s{result.err}", flush=True)
