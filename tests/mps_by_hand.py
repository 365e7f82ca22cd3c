"""NVIDIA's MPS daemon on a real node, as a wrapper script would run it."""
import contextlib
import subprocess
import tempfile

from harness import wait_until


def mps_processes():
    """Of every user's daemons, and our keepers. They are only ever looked at."""
    return subprocess.run(["pgrep", "-r", "RSD", "-f", "nvidia-cuda-mps-(control|server)"],
                          capture_output=True).stdout.split()


@contextlib.contextmanager
def leaving_no_mps():
    before = set(mps_processes())
    yield
    wait_until(lambda: set(mps_processes()) <= before)


@contextlib.contextmanager
def daemon_by_hand(node):
    """Yields the variables that make a process its client."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory, leaving_no_mps():
        variables = {"CUDA_MPS_PIPE_DIRECTORY": directory, "CUDA_MPS_LOG_DIRECTORY": directory}
        node.run("sh", "-c", "nvidia-cuda-mps-control -d >/dev/null 2>&1", LD_PRELOAD=None, **variables).ok()
        try:
            yield variables
        finally:
            node.run("nvidia-cuda-mps-control", input="quit\n", LD_PRELOAD=None, **variables)
