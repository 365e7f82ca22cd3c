"""Two ranks pass 64 MiB of GPU memory back and forth, and print GB/s. With an argument it is patched by hand."""
import sys

import cupy

if sys.argv[1:]:
    cupy.cuda.Device(0).use()
    cupy.cuda.runtime.free(0)

from mpi4py import MPI  # noqa: E402

WORLD, SIZE, ROUNDS = MPI.COMM_WORLD, 64 << 20, 30
assert MPI.Get_library_version().startswith("Open MPI v5.0.8")
buffer = cupy.full(SIZE, 0 if WORLD.rank else 7, cupy.uint8)
cupy.cuda.runtime.deviceSynchronize()
for turn in range(-3, ROUNDS):  # the first three warm up
    if turn == 0:
        start = MPI.Wtime()
    for sender in (0, 1):
        (WORLD.Send if WORLD.rank == sender else WORLD.Recv)(buffer, 1 - WORLD.rank)
seconds = MPI.Wtime() - start
assert buffer[-1] == 7
if WORLD.rank == 0:
    print(2 * ROUNDS * SIZE / seconds / 1e9)
