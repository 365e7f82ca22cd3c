"""Ranks above 0 with NVIDIA's own runtime and driver, on one GPU that poses as each of four."""
import socket

import pytest
from harness import PROGRAMS
from posed_node import posed

SOURCE = PROGRAMS / "local_rank.cu"


@pytest.fixture(autouse=True)
def pose(node, build):
    node.env.update(posed(build), XLA_PYTHON_CLIENT_PREALLOCATE="false")


def test_a_shared_runtime_program_that_picks_its_local_rank(node, build, mpi):
    program = build("shared", "-cudart", "shared", SOURCE, compiler=["nvcc"])
    assert node.launch(mpi, 4, program).warned(times=0).lines == ["sum 499500"] * 4
    assert "gives 101" in node.launch(mpi, 2, program, LD_PRELOAD=None).err


def test_a_driver_api_program_that_picks_its_local_rank(node, build, mpi):
    program = build("driver", "-DDRIVER_API", SOURCE, "-lcuda", compiler=["nvcc"])
    kernel = build("add.ptx", "-ptx", SOURCE, compiler=["nvcc"])
    assert node.launch(mpi, 4, program, kernel).warned(times=0).lines == ["sum 499500"] * 4


def test_a_plain_nvcc_program_is_refused_and_told_the_cure(node, build, mpi):
    program = build("static", SOURCE, compiler=["nvcc"])
    result = node.launch(mpi, 2, program)
    assert result.status and "app: cudaSetDevice(device) gives 101" in result.err
    message, = result.messages
    assert "rank 1" in message and "'[program static]' and 'method = select'" in message
    assert node.launch(mpi, 2, program, 0).warned(times=0).lines == ["sum 499500"] * 2


def test_cupy_under_a_mask_is_refused_and_told_the_cure(node, mpi, python_with):
    code = "from mpi4py import MPI; import cupy; cupy.cuda.Device(MPI.COMM_WORLD.rank).use(); cupy.arange(9).sum()"
    result = node.launch(mpi, 2, python_with("cupy"), node.write("app.py", code))
    message, = result.messages
    assert result.status and "invalid device ordinal" in result.err and "'method = select'" in message


def test_jax_distributed(node, mpi, python_with):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    code = (f"import jax; jax.distributed.initialize('{address}', coordinator_bind_address='{address}')\n"
            "total = jax.numpy.arange(1000).sum(); print(int(total), total.device.platform, jax.device_count())")
    result = node.launch(mpi, 2, python_with("jax"), node.write("app.py", code), NCCL_SOCKET_IFNAME="lo")
    assert result.warned(times=0).out.count("499500 gpu 2") == 2


def test_jax_with_mpi4py(node, mpi, python_with):
    result = node.launch(mpi, 2, python_with("jax"), PROGRAMS / "frameworks.py", "jax", "import-first")
    assert result.warned(times=0).lines == ["sum 999000, 1 context"] * 2
