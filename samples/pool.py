"""Four workers of a Python pool, each of which says where it ran. It needs only NVIDIA's driver."""
import ctypes
import multiprocessing
import time


def simulate(name: str) -> str:
    """Stands in for a simulation that works on GPU 0, as most do."""
    cuda, context, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.create_string_buffer(32)
    if cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0):
        raise RuntimeError("there is no GPU")
    cuda.cuDeviceGetPCIBusId(address, len(address), 0)
    time.sleep(1)
    return f"{name} ran on the GPU at {address.value.decode()}"


if __name__ == "__main__":
    with multiprocessing.Pool(4) as pool:
        print(*pool.map(simulate, ["a", "b", "c", "d"], chunksize=1), sep="\n")
