"""Stand-ins for the ways in which real programs and scripts pick a GPU, on a node with four."""
import sys
from dataclasses import dataclass, field

from harness import COMMAND, runtime_flags, settings, witness_flags

SPREAD, CROWDED = "0 1 2 3", "0 0 0 0"
LOCAL = "${OMPI_COMM_WORLD_LOCAL_RANK:-$MPI_LOCALRANKID}"
FORMS = ("preload", "run mpirun", "mpirun run")
LAZY = settings(context="lazy")


@dataclass
class Job:
    steps: str  # of tests/programs/probe.c
    without: str  # each rank's GPUs with no library
    right: str = SPREAD
    codes: tuple = ()
    runtime: str = "static"
    name: str = "probe"  # python3 makes it a real Python script
    library: str = None
    wrapper: str = None
    variables: dict = field(default_factory=dict)
    ranks: int = 4
    python: dict = field(default_factory=dict)  # more steps, and the lines that a Python script has for them

    def command(self, node, build, mpi):
        flags = ["-Wl,--no-as-needed", build.library("empty.c", name=self.library)] if self.library else []
        flags += ["-DWITH_MPI", *witness_flags(), *runtime_flags(self.runtime)]
        wrapper = [node.script("bind.sh", self.wrapper)] if self.wrapper else []
        node.script("local.sh", f'export CUDA_VISIBLE_DEVICES={LOCAL}\n[ "${{0##*/}}" != local.sh ] || exec "$@"')
        if self.name != "python3":
            return [*wrapper, build.program("probe.c", *flags, name=self.name, mpi=mpi), *self.steps.split()]
        assignment = f'os.environ["CUDA_VISIBLE_DEVICES"] = os.environ["{mpi.rank_variable}"]'
        node.write("binder.py", f"import os\n{assignment}")
        own = {"list=local": assignment, "import": "import binder", **self.python}
        lines = [own.get(step, f"step({step.encode()})") for step in self.steps.split()]
        module = build.library("probe.c", "-DAS_LIBRARY", *flags, mpi=mpi)
        return [*wrapper, sys.executable, node.write("app.py", "\n".join(
            ["import ctypes, os", f"module = ctypes.CDLL('{module}')", "step = module.take_step", *lines,
             "step(None)"]))]

    def launch(self, node, build, mpi, form, command=COMMAND, **variables):
        """`form` is one of FORMS, or None for no library."""
        node.use(mpi)
        node.forget()
        launcher, run = [mpi.mpirun, "-n", self.ranks], [command, "run"]
        start = {"run mpirun": run + launcher, "mpirun run": launcher + run}.get(form, launcher)
        return node.run(*start, *self.command(node, build, mpi), **{
            **({} if form == "preload" else {"LD_PRELOAD": None}), **self.variables, **variables})


PICKS_LOCAL = "init check set=local work"
JOBS = {
    "a rank modulo the count": Job("init check set=local%count work", SPREAD, codes=(
        "Kokkos", "hypre", "PIConGPU", "OSU", "NVIDIA's samples", "PETSc", "AmgX", "CP2K", "SPECFEM3D")),
    "a stale SLURM_LOCALID": Job("init check set=0 work", CROWDED, codes=("HOOMD-blue",), name="python3"),
    "its own order": Job("init check set=reversed work", "3 2 1 0", "3 2 1 0", ("AMReX",)),
    "its own order, under a map": Job("init check set=reversed work", "3 2 1 0", "3 2 1 0", ("WarpX",), name="python3",
                                      variables=settings(map="3,2,1,0", method="mask")),
    "insists on the count, known": Job("init check insist=4 set=local work", SPREAD, codes=("nccl-tests",),
                                       name="all_reduce_perf"),
    "insists on the count": Job("init check insist=4 set=local work", SPREAD, codes=("TCLB",)),
    "local rank through the driver": Job("init check retain=local", SPREAD, codes=("nekRS", "CUDA.jl")),
    "local rank with no MPI": Job("check retain=local", SPREAD, codes=("JAX distributed",), name="python3",
                                  library="libjax_common.so"),
    "0 through the driver": Job("init check push=0", CROWDED, codes=("CUDA.jl",), name="julia"),
    "a context of its own": Job("init check create=0", CROWDED, codes=("OpenMM",), name="python3"),
    "all that it sees": Job("init check everywhere", " ".join(["0+1+2+3"] * 4), codes=("JAX with mpi4py",),
                            name="python3", library="libjax_common.so"),
    "rank 0 deals out numbers": Job("init check leader insist=4 set=local-1 work", "0 1 2", "0 1 2", ("RELION",),
                                    name="relion_refine_mpi"),

    "the command line deals out numbers": Job("init check set=reversed work", "3 2 1 0", "3 2 1 0",
                                              name="relion_autopick_mpi"),
    "never picks": Job("init check work", CROWDED),
    "Python sets the list after MPI": Job("init check list=local set=0 work", SPREAD, name="python3"),
    "the same, lazy": Job("init check list=local set=current work", SPREAD, name="python3", variables=LAZY),
    "C sets the list before MPI": Job("list=local init check set=0 work", SPREAD),
    "C widens the list, lazy": Job("init check list=0,1,2,3 set=local work", SPREAD, runtime="13", variables=LAZY),
    "C sets the list too late": Job("init list=3 set=0 work", "3 3 3 3", "3 3 3 3"),
    "C asks late for what it has": Job("init check list=local set=0 work", SPREAD),
    "local rank, shared runtime": Job("init check pci=local ask=local set=local work", SPREAD, runtime="13"),
    "local rank through dlsym": Job("init check look_up_set=local work", SPREAD, runtime="13"),
    "local rank, static runtime": Job(PICKS_LOCAL, SPREAD),
    "local rank under select and block": Job(PICKS_LOCAL, "0 1", "0 2", name="python3", ranks=2,
                                             variables=settings(policy="block")),
    "Python picks 0": Job("init check set=0 work", CROWDED, name="python3"),

    "a script binds": Job("init check set=0 work", SPREAD, name="python3",
                          wrapper=f'export CUDA_VISIBLE_DEVICES={LOCAL}\nexec "$@"'),
    "a script sources one that binds": Job("init check set=0 work", SPREAD, name="python3",
                                           wrapper='. "$(dirname "$0")/local.sh"\nexec "$@"'),
    "a script runs one that binds": Job("init check set=0 work", SPREAD, name="python3", wrapper='./local.sh "$@"'),
    "a script binds in reverse": Job("init check work", "3 2 1 0", "3 2 1 0",
                                     wrapper=f'CUDA_VISIBLE_DEVICES=$((3 - {LOCAL})) "$@"'),
    "a script picks from the job's list": Job(
        "init check work", "2 3 2 3", "2 3 2 3", variables={"CUDA_VISIBLE_DEVICES": "3,2"},
        wrapper=f'CUDA_VISIBLE_DEVICES=$(echo $CUDA_VISIBLE_DEVICES | cut -d, -f$((2 - {LOCAL} % 2))) exec "$@"'),
    "a script gives each rank two": Job("init check everywhere barrier", "0+1 2+3", "0+1 2+3", ranks=2,
                                        wrapper=f'CUDA_VISIBLE_DEVICES=$((2 * {LOCAL})),$((2 * {LOCAL} + 1)) "$@"'),
    "a script sets nothing": Job(PICKS_LOCAL, SPREAD, name="python3", wrapper='"$@"; exit $?'),
    "a script sets the list if it is unset": Job(
        "init check work", "3 2 1 0", "3 2 1 0",
        wrapper=f'CUDA_VISIBLE_DEVICES=${{CUDA_VISIBLE_DEVICES:-$((3 - {LOCAL}))}} "$@"'),
    "OpenMP offloading": Job("init check offload=0", CROWDED),
    "one JAX process for the node": Job("init check everywhere", "0+1+2+3", "0+1+2+3", name="python3", ranks=1,
                                        library="libjax_common.so"),
    "a solver for each GPU": Job("init check everywhere", "0+1+2+3 0+1+2+3", "0+1+2+3 0+1+2+3", ranks=2),
    "named like a launcher": Job("init check work", CROWDED, name="flux", variables=settings(strict="yes")),
}
