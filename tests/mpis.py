"""The MPI libraries under test: the system's, or the one in the prefix that TEST_MPI names."""
import os
import re
import shutil
import subprocess
from pathlib import Path

# Everything stays in shared memory or on loopback.
OPEN_MPI_ENV = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_plm_rsh_agent": "false",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "PRTE_MCA_rmaps_default_mapping_policy": "slot:oversubscribe",  # keeps local ranks in world order
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}
HYDRA_ENV = {
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,sm",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "I_MPI_HYDRA_IFACE": "lo",
    "I_MPI_PIN": "0",
}


def output(*argv, **options):
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          **options)
    return done.stdout


class Mpi:
    def __init__(self, name, mpirun, mpicc, mpifort, pythons, prefix=None):
        self.name, self.mpirun, self.prefix = name, str(mpirun), prefix
        self.path = f"{prefix}/bin:" if prefix else ""
        version = output(self.mpirun, "--version", env={**os.environ, "PATH": self.path + os.environ["PATH"]})
        self.is_open_mpi = bool(re.search("Open ?MPI|OpenRTE", version))
        self.is_intel = "Intel" in version
        self.major = int(re.search(r"(\d+)\.\d+", version).group(1))
        self.launcher = "openmpi" if self.is_open_mpi else "hydra"
        self.rank_variable = "OMPI_COMM_WORLD_RANK" if self.is_open_mpi else "PMI_RANK"
        self.has_sessions = self.major >= (5 if self.is_open_mpi else 4)
        self.env = dict(OPEN_MPI_ENV if self.is_open_mpi else HYDRA_ENV)
        self.cc, self.fc, self.pythons, self.libraries = [mpicc], [mpifort], pythons, []
        self.bindings = ["MPIF_H", "USE_MPI", "USE_MPI_F08"]
        if self.is_intel and not shutil.which(mpicc):
            self.borrow_mpich_headers()

    def borrow_mpich_headers(self):
        """Intel's runtime package has MPICH's ABI, but no headers, modules or mpi4py."""
        include = re.findall(r"-I\S+", output("mpicc.mpich", "-show"))
        self.cc, self.fc = ["cc", *include], ["gfortran", *include]
        self.libraries = [f"-L{self.prefix}/lib", f"-Wl,-rpath,{self.prefix}/lib", "-lmpifort",
                          "-lmpi"]
        self.bindings, self.pythons = ["MPIF_H"], []
        self.env.update(I_MPI_ROOT=str(self.prefix), FI_PROVIDER_PATH=f"{self.prefix}/lib")

    def python_with_mpi4py(self):
        ask = ("import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI;"
               "print('vendor:', MPI.get_vendor()[0])")
        for python in filter(None, map(shutil.which, self.pythons)):
            answer = output(python, "-c", ask)
            if "vendor:" in answer and ("Open MPI" in answer) == self.is_open_mpi:
                return python
        return None


def in_prefix(prefix):
    tools = [str(prefix / "bin" / name) for name in ("mpirun", "mpicc", "mpifort", "python3")]
    has_mpi4py = any(prefix.glob("lib/python*/site-packages/mpi4py"))
    return Mpi(prefix.name, *tools[:3], tools[3:] if has_mpi4py else [], prefix)


def of_system(name):
    pythons = ["/usr/bin/python3", "python3"]
    if shutil.which(f"mpirun.{name}") and shutil.which(f"mpicc.{name}"):
        # Debian builds mpi4py for Open MPI alone.
        return Mpi(name, shutil.which(f"mpirun.{name}"), f"mpicc.{name}", f"mpifort.{name}",
                   pythons if name == "openmpi" else [])
    if shutil.which("mpirun") and shutil.which("mpicc"):
        plain = Mpi(name, shutil.which("mpirun"), "mpicc", "mpifort", pythons)
        if plain.is_open_mpi == (name == "openmpi"):
            return plain
    return None


def under_test():
    """Names and MPIs, with None for one that is not installed."""
    if os.environ.get("TEST_MPI"):
        mpi = in_prefix(Path(os.environ["TEST_MPI"]))
        return {mpi.name: mpi}
    return {name: of_system(name) for name in ("mpich", "openmpi")}
