"""Picks device 0 in PyTorch or CuPy, multiplies matrices there on two threads, and says where it worked."""
import ctypes
import os
import sys
from concurrent.futures import ThreadPoolExecutor


def with_torch():
    import torch
    if sys.argv[2:]:  # PyTorch first asks for the device, and a runtime that counts one cannot be told 1
        ctypes.CDLL(f"libcudart.so.{torch.version.cuda.split('.')[0]}").cudaSetDevice(0)
    torch.cuda.set_device(0)
    ones = torch.ones(10, 10, device="cuda:0")
    return int((ones @ ones).sum()), ones.device.index, torch.cuda.memory_allocated(0) > 0


def with_cupy():
    import cupy
    cupy.cuda.Device(0).use()
    ones = cupy.ones((10, 10))
    return int((ones @ ones).sum()), ones.device.id, cupy.get_default_memory_pool().used_bytes() > 0


work = globals()[f"with_{sys.argv[1]}"]
results, is_active = [work(), ThreadPoolExecutor().submit(work).result()], ctypes.c_int()
ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxGetState(0, ctypes.byref(ctypes.c_uint()), ctypes.byref(is_active))
os.write(1, f"{results}, primary {is_active.value}\n".encode())
