"""The way that `tune` names on a real GPU, against a sweep of all ways."""
import os
import re
import statistics
from functools import partial
from pathlib import Path

import mpis
from applications import prepare_water
from gpu_sharing import AS_IN_A_JOB
from harness import COMMAND
from measure import nvcc, nvcc_flags, real, system_mpi
from mps_by_hand import leaving_no_mps
from tuning import best_of, ways_in

RANKS, ROUNDS = (1, 2, 4, 8), 3
MPS, SHARE, NEAR = {"mps": "auto"}, {"mps": "auto", "mps-share": "auto"}, {"cpus": "near", "threads": "cores"}
# On one GPU, MPS changes nothing for one rank, a share nothing for two, and a policy nothing at all.
ALL_WAYS = [(ranks, {**sharing, **binding}) for ranks in RANKS for binding in ({}, NEAR)
            for sharing in [{}, MPS, SHARE][:1 if ranks == 1 else 2 if ranks == 2 else 3]]


def sweep(command, flag, pattern, job):
    """The median speed of each of ALL_WAYS, which is 0 for one that fails."""
    def speed(ranks, keys):
        with leaving_no_mps():
            result = command("run", *(f"--{key}={value}" for key, value in keys.items()), "mpirun", "-n", ranks,
                             *([COMMAND, "run"] if "threads" in keys else []), *job)
        figure = 0 if result.status else float(re.findall(pattern, result.out + result.err, re.M)[-1])
        return 1 / figure if figure and flag == "--time" else figure

    rounds = [[speed(*way) for way in ALL_WAYS] for _ in range(ROUNDS)]
    return [statistics.median(speeds) for speeds in zip(*rounds)]


def compare(title, command, flag, pattern, *job):
    with leaving_no_mps():
        result = command("tune", "--json", "--ranks", ",".join(map(str, RANKS)), flag, pattern, "mpirun", "-n",
                         "{ranks}", *job, timeout=600).ok()
    ways, speeds = ways_in(result.out), sweep(command, flag, pattern, job)
    named = speeds[ALL_WAYS.index(best_of(ways))]
    print(f"{title}: tune names {best_of(ways)} after {sum(way['trials'] for way in ways)} trials, and a sweep "
          f"{ALL_WAYS[speeds.index(max(speeds))]} after {ROUNDS * len(ALL_WAYS)}. In the sweep, the first has "
          f"{named / max(speeds):.3f} of the best speed, and {named / speeds[0]:.2f} of one rank's with no setting",
          flush=True)


def tune_stencil():
    mpi = system_mpi()
    real.use(mpi)
    for size in (2048, 8192):
        compare(f"stencil, {size}", partial(real.command, **AS_IN_A_JOB), "--time", "^([0-9.]+)$",
                nvcc("stencil.cu", *nvcc_flags(mpi)), size)


def tune_gromacs():
    gmx = Path(os.environ["BENCH_GROMACS"])
    prepare_water(real, partial(real.launch, mpis.in_prefix(gmx.parent.parent), 1, LD_PRELOAD=None), gmx, box=6,
                  steps="nsteps = 2000\ndt = 0.001\ncoulombtype = PME\nnstcalcenergy = 1000\n")
    compare("GROMACS", partial(real.command, OMPI_MCA_btl="self,sm", OMPI_MCA_mpi_yield_when_idle=0), "--metric",
            "Performance: +([0-9.]+)", gmx, "mdrun", "-nb", "gpu", "-notunepme", "-resethway", "-noconfout",
            "-nobackup")
