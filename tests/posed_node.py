"""One real GPU that poses as several. It shows what NVIDIA's runtime and driver do on a rank above 0, and says
nothing about several real GPUs."""
from harness import LIBRARY, PROGRAMS, ROOT, as_rank, settings


def pose(build, *flags):
    nvml = build.library(ROOT / "tests/sim/nvml.c", ROOT / "tests/sim/machine.c", "-Wl,-Bsymbolic")
    return build.library("pose.c", f'-DSTAND_IN_NVML="{nvml}"', *flags)


def posed(build):
    """The variables for a node on which the GPU is whichever of four a mask names."""
    return {"LD_PRELOAD": f"{LIBRARY}:{pose(build)}", **settings(method="mask")}


def with_second_context(build):
    """The variables for rank 1 of a node whose device 1 is a second context."""
    driver = build.library("second_gpu.c", "-DFOR_OWN_CALLS", "-Wl,--no-as-needed", "-l:libcuda.so.1")
    in_front = build.library("second_gpu.c", f"-Wl,--version-script={PROGRAMS}/second_gpu.map")
    preloads = [LIBRARY, in_front, pose(build, f'-DSTAND_IN_DRIVER="{driver}"')]
    return {"LD_PRELOAD": ":".join(map(str, preloads)), **as_rank(1, 2)}
