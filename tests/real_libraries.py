"""The uses in tests/programs/libraries.py, and the package that each needs."""
import pytest

USES = {**dict.fromkeys(["side_stream", "pinned_loader", "expandable_segments", "both_spellings", "cuda_graph",
                         "after_mpi", "compiled", "nccl"], "torch"), "guards": "cupy", "dlpack": "cupy",
        "numba_kernel": "numba", "numba_selects": "numba"}
EACH_USE = pytest.mark.parametrize("use", USES)
FOR_NCCL = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": 1}


def results_of(result):
    """What the ranks computed, and whether each has the real device 0's context. Numba resets colours at exit."""
    lines = sorted(line.removeprefix("\x1b[0m") for line in result.warned(times=0).lines)
    return [line for line in lines if line.startswith("result")], [line for line in lines if line.startswith("primary")]
