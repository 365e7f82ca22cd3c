"""One real GPU that poses as each of four under a mask. It shows what NVIDIA's runtime and driver do on a rank
above 0, and says nothing about several GPUs."""
from harness import LIBRARY, ROOT


def posed(build):
    """The variables for such a node."""
    nvml = build.library(ROOT / "tests/sim/nvml.c", ROOT / "tests/sim/machine.c", "-Wl,-Bsymbolic")
    return {"LD_PRELOAD": f"""{LIBRARY}:{build.library("pose.c", f'-DSTAND_IN_NVML="{nvml}"')}"""}
