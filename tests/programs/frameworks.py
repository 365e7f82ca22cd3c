"""Sums 0..999 on the GPU in each rank, the way a framework's users would, and adds the ranks up.

Arguments: the framework, and mpi-first, import-first or torchrun."""
import ctypes
import importlib
import os
import sys

framework, order = sys.argv[1:]
if order == "import-first":
    importlib.import_module(framework)
if order != "torchrun":
    from mpi4py import MPI
rank = int(os.environ["LOCAL_RANK"]) if order == "torchrun" else MPI.COMM_WORLD.rank


def with_torch():
    import torch
    torch.cuda.set_device(rank % torch.cuda.device_count())
    return int(torch.arange(1000, device="cuda").sum())


def with_cupy():
    import cupy
    return int(cupy.arange(1000).sum())


def with_numba():
    import numpy
    numpy.row_stack = numpy.vstack  # numba-cuda still imports this name, which NumPy 2.5 dropped
    from numba import cuda

    @cuda.jit
    def add(total):
        cuda.atomic.add(total, 0, cuda.grid(1))

    total = cuda.to_device(numpy.zeros(1, numpy.int64))
    add[250, 4](total)
    return int(total.copy_to_host()[0])


def with_jax():
    import jax
    total = jax.numpy.arange(1000).sum()
    assert total.device.platform == "gpu"
    return int(total)


def contexts():
    """The active primary contexts, and the current one if it is none of them."""
    driver = ctypes.CDLL("libcuda.so.1")
    count, active, context, found = ctypes.c_int(), ctypes.c_int(), ctypes.c_void_p(), set()
    driver.cuCtxGetCurrent(ctypes.byref(context))
    found.add(context.value)
    driver.cuDeviceGetCount(ctypes.byref(count))
    for device in range(count.value):
        driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(ctypes.c_uint()), ctypes.byref(active))
        if active.value:
            driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
            found.add(context.value)
    return len(found - {None})


part = globals()[f"with_{framework}"]()
if order == "torchrun":
    import torch.distributed
    torch.distributed.init_process_group("gloo")
    parts = torch.tensor([part])
    torch.distributed.all_reduce(parts)
    whole = int(parts)
    torch.distributed.destroy_process_group()
else:
    whole = MPI.COMM_WORLD.allreduce(part)
os.write(1, f"sum {whole}, {contexts()} context\n".encode())
