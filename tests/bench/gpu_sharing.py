"""Benchmarks of ranks that share one real GPU."""
import os
import re
from functools import partial
from pathlib import Path

import mpis
from applications import prepare_water
from harness import LIBRARY, settings
from measure import HERE, figures, interleave, nvcc, nvcc_flags, ready_time, real, show, system_mpi
from mps_by_hand import daemon_by_hand, leaving_no_mps

AS_IN_A_JOB = {"OMPI_MCA_btl": "self,vader", "OMPI_MCA_mpi_yield_when_idle": 0,
               "OMPI_MCA_hwloc_base_binding_policy": "hwthread"}


def with_our_daemon(run, mps="auto"):
    def side():
        with leaving_no_mps():
            return run(**settings(mps=mps, strict="yes"))
    return side


def with_a_daemon_by_hand(run):
    def side():
        with daemon_by_hand(real) as variables:
            return run(LD_PRELOAD=None, **variables)
    return side


def stencil():
    mpi, sizes = system_mpi(), (2048, 8192)

    def run(ranks, *flags, **variables):
        return figures(real.launch(mpi, ranks, nvcc("stencil.cu", *flags, *nvcc_flags(mpi)), *sizes, **AS_IN_A_JOB,
                                   **variables))

    for ranks in (1, 2, 4, 8):
        patched = partial(run, ranks, "-DPATCHED")
        ours, *others = interleave(5, with_our_daemon(partial(run, ranks), "auto" if ranks > 1 else "always"),
                                   with_a_daemon_by_hand(patched), partial(patched, LD_PRELOAD=None))
        for column, size in enumerate(sizes):
            for name, other in zip(("a daemon by hand", "no MPS"), others):
                show(f"stencil, {size}, {ranks} ranks, speed against {name}", "us", other, ours, column)


def mps_start():
    show("launch until ready, 8 ranks, mps = auto, ms more", "ms", *interleave(
        9, with_our_daemon(lambda **variables: ready_time(8, **variables)()), ready_time(8)), subtract=True)


def gromacs():
    gmx = Path(os.environ["BENCH_GROMACS"])
    mpi, members = mpis.in_prefix(gmx.parent.parent), [f"member{number}" for number in range(8)]
    prepare_water(real, partial(real.launch, mpi, 1, LD_PRELOAD=None), gmx, box=6,
                  steps="nsteps = 6000\ndt = 0.001\ncoulombtype = PME\nnstcalcenergy = 1000\n")
    for member in members:
        real.write(f"{member}/topol.tpr", (real.directory / "topol.tpr").read_bytes())

    def run(**variables):
        real.launch(mpi, 8, gmx, "mdrun", "-multidir", *members, "-ntomp", 2, "-nb", "gpu", "-pme", "gpu", "-update",
                    "gpu", "-notunepme", "-resethway", "-noconfout", "-nobackup", **variables).ok()
        logs = [(real.directory / member / "md.log").read_text() for member in members]
        return [sum(float(re.search(r"Performance: +(\S+)", log)[1]) for log in logs)]

    ours, by_hand = interleave(11, with_our_daemon(run), with_a_daemon_by_hand(run))
    none = [run(LD_PRELOAD=None) for _ in range(3)]
    show("GROMACS, 8 simulations, against a daemon by hand", "ns/day", ours, by_hand)
    show("GROMACS, 8 simulations, against no MPS", "ns/day", ours, none)


def bandwidth():
    mpi = mpis.in_prefix(Path(os.environ["BENCH_CUDA_MPI"]))
    sizes = {"64 KiB": 64 << 10, "2 MiB": 2 << 20, "64 MiB": 64 << 20}

    def run(preload, *flags, **variables):
        return figures(real.launch(
            mpi, 2, "--mca", "opal_cuda_support", 1, nvcc("bandwidth.cu", *flags, *nvcc_flags(mpi)), *sizes.values(),
            LD_PRELOAD=preload, TMPDIR="/dev/shm", OMPI_MCA_btl="self,sm,smcuda", OMPI_MCA_mpi_yield_when_idle=0,
            **variables))

    ours, patched, under_mps = interleave(7, partial(run, LIBRARY), partial(run, None, "-DPATCHED"),
                                          with_our_daemon(partial(run, LIBRARY, "-DUNDER_MPS")))
    as_it_is = [run(None)] * len(ours)
    for column, size in enumerate(sizes):
        show(f"bandwidth, {size}, against patched", "GB/s", ours, patched, column)
        show(f"bandwidth, {size}, against one run with no preload", "GB/s", ours, as_it_is, column)
        show(f"bandwidth, {size}, under MPS against without", "GB/s", under_mps, ours, column)


def python_bandwidth():
    """The system's mpi4py, with the CUDA-aware Open MPI in place of the one that it was built for."""
    mpi, python = mpis.in_prefix(Path(os.environ["BENCH_CUDA_MPI"])), system_mpi().python_with_mpi4py()
    plain = HERE / "bandwidth.py"

    def run(preload, *arguments):
        return figures(real.launch(
            mpi, 2, "--mca", "opal_cuda_support", 1, python, *arguments, TMPDIR="/dev/shm",
            LD_PRELOAD=f"{preload}:{mpi.prefix}/lib/libmpi.so.40", OMPI_MCA_btl="self,sm,smcuda",
            OMPI_MCA_mpi_yield_when_idle=0))

    patched, ours = interleave(7, partial(run, "", plain, "patched"), partial(run, LIBRARY, plain))
    show("Python bandwidth, against patched", "GB/s", ours, patched)
    print(f"Python bandwidth, one run with no preload: {run('', plain)[0]:.1f} GB/s")
