"""Uses a GPU library in one way, as its users would, and prints the result and whether the real device 0 has a context.

Arguments: one of the functions below, and the device that PyTorch is to pick where it does, if not 0."""
import ctypes
import os
import sys
import warnings

DEVICE = int(sys.argv[2]) if sys.argv[2:] else 0


def side_stream():
    """backward() must wait for the stream that the forward pass ran on."""
    import torch
    torch.cuda.set_device(DEVICE)

    class SlowDouble(torch.autograd.Function):
        @staticmethod
        def forward(_, values):
            return 2 * values

        @staticmethod
        def backward(_, gradient):
            torch.cuda._sleep(200_000_000)
            return 2 * gradient

    sums, stream = [], torch.cuda.Stream()
    for _ in range(6):
        with torch.cuda.stream(stream):
            leaf = torch.ones(1000, device="cuda", requires_grad=True)
            leaf.grad = torch.zeros_like(leaf)
            total = SlowDouble.apply(leaf).sum()
        torch.cuda.synchronize()
        total.backward()
        sums.append(float(leaf.grad.sum()))
    return sums


def pinned_loader():
    import torch
    torch.cuda.set_device(DEVICE)
    loader = torch.utils.data.DataLoader(torch.arange(1000), batch_size=100, pin_memory=True, num_workers=2)
    return [(batch.is_pinned(), int(batch.cuda(non_blocking=True).sum())) for batch in loader]


def expandable_segments():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    import torch
    torch.cuda.set_device(DEVICE)
    sums = [int(torch.ones(size << 20, device="cuda").sum(dtype=torch.int64)) for size in (1, 64, 8)]
    return sums, [(segment["device"], segment["is_expandable"]) for segment in torch.cuda.memory_snapshot()]


def both_spellings():
    """It never picks."""
    import torch
    first, second = torch.ones(10, 10).cuda(), torch.ones(10, 10, device="cuda:0")
    return (int((first @ second).sum()), int(torch.fft.fft(first).real.sum()), str(first.device),
            torch.cuda.current_device(), torch.cuda.memory_allocated(0))


def after_mpi():
    from mpi4py import MPI
    return MPI.COMM_WORLD.allgather(both_spellings())


def cuda_graph():
    import torch
    torch.cuda.set_device(DEVICE)
    values, graph = torch.ones(10, 10, device="cuda"), torch.cuda.CUDAGraph()
    values @ values
    with torch.cuda.graph(graph):
        values += values @ values
    for _ in range(2):
        graph.replay()
    return int(values.sum())


def compiled():
    import torch
    torch.cuda.set_device(DEVICE)
    return int(torch.compile(lambda values: (values * 3 + 1).sum())(torch.arange(1000, device="cuda")))


def nccl():
    """Each rank is a group by itself, since NCCL refuses two on one GPU."""
    import torch
    import torch.distributed
    torch.cuda.set_device(DEVICE)
    values = torch.arange(1000, device="cuda")
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    torch.distributed.all_reduce(values)
    total = int(values.sum())
    torch.distributed.destroy_process_group()
    return total, torch.cuda.current_device()


def guards():
    import cupy
    with cupy.cuda.Device(0):
        inside = cupy.ones((10, 10))
    outside = cupy.ones((10, 10))
    return int((inside @ outside).sum()), inside.device.id, outside.device.id, cupy.cuda.runtime.getDevice()


def dlpack():
    import cupy
    import torch
    theirs = cupy.from_dlpack(torch.arange(1000, device="cuda:0"))
    back = torch.from_dlpack(theirs * cupy.full(1000, 2))
    return int(back.sum()), theirs.device.id, str(back.device)


def numba_kernel(selects=False):
    import numpy
    numpy.row_stack = numpy.vstack  # numba-cuda still imports this name, which NumPy 2.5 dropped
    from numba import cuda
    if selects:
        cuda.select_device(0)

    @cuda.jit
    def add(total):
        cuda.atomic.add(total, 0, cuda.grid(1))

    total = cuda.to_device(numpy.zeros(1, numpy.int64))
    add[250, 4](total)
    return int(total.copy_to_host()[0]), int(cuda.get_current_device().id)


def numba_selects():
    return numba_kernel(selects=True)


def has_primary_context():
    """glibc's own dlsym leads past the hooks."""
    libc, pointer, is_active = ctypes.CDLL("libc.so.6"), ctypes.c_void_p, ctypes.c_int()
    libc.dlvsym.restype = pointer
    dlsym = ctypes.CFUNCTYPE(pointer, pointer, ctypes.c_char_p)(
        libc.dlvsym(pointer(libc._handle), b"dlsym", b"GLIBC_2.2.5"))
    get_state = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, pointer, pointer)(
        dlsym(ctypes.CDLL("libcuda.so.1")._handle, b"cuDevicePrimaryCtxGetState"))
    get_state(0, ctypes.byref(ctypes.c_uint()), ctypes.byref(is_active))
    return is_active.value


warnings.simplefilter("ignore")
os.write(1, f"result {globals()[sys.argv[1]]()}\nprimary {has_primary_context()}\n".encode())
