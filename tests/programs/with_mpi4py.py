"""Starts MPI through mpi4py, then uses the GPU. Arguments: the runtime, and the witness or nothing."""
import ctypes
import sys

if len(sys.argv) > 2:
    ctypes.CDLL(sys.argv[2], ctypes.RTLD_GLOBAL)

from mpi4py import MPI  # noqa: E402

runtime = ctypes.CDLL(sys.argv[1])
assert runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), 64) == 0
assert MPI.COMM_WORLD.allreduce(1) == MPI.COMM_WORLD.size
