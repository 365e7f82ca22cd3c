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
    """The variables for a node whose device 1 is a second context."""
    driver = build.library("second_gpu.c", ROOT / "shim/hooks/fold.c", ROOT / "shim/util/arena.c", "-Wl,-Bsymbolic",
                           f"-Wl,--version-script={PROGRAMS}/second_gpu.map", "-Wl,--no-as-needed", "-l:libcuda.so.1")
    return {"LD_PRELOAD": ":".join(map(str, [LIBRARY, driver, pose(build, f'-DSTAND_IN_DRIVER="{driver}"')]))}


# A rank whose device 0 is the second context with no need of proof, since the first may not be used.
WITHOUT_PEERS = {**as_rank(0, 2), "SIM_PROHIBITED": 0}
