"""The queue and `auto` with the real driver, under real runtimes and frameworks."""
import json
import sys

import pytest
from harness import COMMAND, settings, wait_until
from waiting import end, is_queued

TORCH = "import torch; torch.ones(1, device='cuda'); " \
        "take = lambda size: torch.empty(size, dtype=torch.uint8, device='cuda')"
TAKERS = {
    "torch": (TORCH, {}),
    "torch-expandable": (TORCH, {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}),
    "torch-async": (TORCH, {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}),
    "cupy": ("import cupy; take = cupy.cuda.alloc", {}),
}
LINKED = """#include <cuda.h>
#include <stdlib.h>
int main(int count, char **words) {
    CUcontext context; CUdeviceptr memory;
    return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
           cuMemAlloc(&memory, strtoull(words[1], 0, 10));
}"""
STATIC = """#include <stdlib.h>
int main(int count, char **words) { void *memory; return cudaMalloc(&memory, strtoull(words[1], 0, 10)); }"""


@pytest.fixture
def most(node):
    """The bytes in six tenths of the GPU."""
    return node.command("status", "--json").reports[0]["gpus"][0]["memory_mib"] * 6 // 10 << 20


@pytest.mark.parametrize("taker", [*TAKERS, "linked", "static"])
def test_an_allocation_that_fails_waits_for_another_run_and_then_succeeds(node, build, most, taker):
    node.env.update(settings(devices=0))
    linked = build("linked", node.write("linked.cu", LINKED), "-lcuda", compiler=["nvcc"])
    code, variables = TAKERS.get(taker, ("", {}))
    command = [sys.executable, "-c", f"{code}; take({most})"] if code else \
        [linked if taker == "linked" else build("static", node.write("static.cu", STATIC), compiler=["nvcc"]), most]
    holding = f"{TAKERS['cupy'][0]}; held = take({most}); print('holding'); open(0).read()"
    holder, = node.hold(1, sys.executable, "-uc", holding, **settings(max_per_gpu=2))
    run = node.start(COMMAND, "run", "--gpu-memory=auto", *command, **variables)
    wait_until(lambda: run.poll() is not None or (is_queued(run) and "out of memory" in node.command("status").out))
    end(holder)
    assert (*run.communicate(), run.returncode) == ("", "", 0)


def test_a_run_that_is_alone_gets_its_error_and_the_verdict_has_the_size(node, most):
    result = node.command("run", "--usage", "--max-per-gpu=auto", "--devices=0", "xargs", "-n1", sys.executable, "-c",
                          f"import sys; {TAKERS['cupy'][0]}; held = [take({most}) for _ in range(int(sys.argv[1]))]",
                          input="1 2")
    assert "OutOfMemory" in result.err and "1 finished, 1 failed" in result.err and "--gpu-memory" in result.err


def test_the_tasks_of_a_script_that_has_counted_gpus_take_places(node):
    task = "import cupy; cupy.zeros(1)"
    script = f"import subprocess, sys, torch; assert torch.cuda.is_available(); " \
             f"[run.wait() for run in [subprocess.Popen([sys.executable, '-c', '{task}']) for _ in range(3)]]; " \
             f"print(torch.ones(2, device='cuda').sum().item())"
    result = node.command("run", "--max-per-gpu=1", "--report-file=report", sys.executable, "-c", script).ok()
    lines = list(map(json.loads, (node.directory / "report").read_text().splitlines()))
    assert result.lines == ["2.0"] and len({line["pid"] for line in lines if line["waited_seconds"] is not None}) == 4
