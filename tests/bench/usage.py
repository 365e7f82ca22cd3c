"""How true the figures of `usage` are on a real GPU, and what it costs."""
import ctypes
import json
import subprocess
import time
from functools import partial
from pathlib import Path

from gpu_sharing import AS_IN_A_JOB
from harness import COMMAND, settings
from measure import figures, interleave, nvcc, nvcc_flags, real, show, system_mpi

USAGE = settings(usage="yes", report="json")
SECONDS, PEAK_MIB = 30, 30 << 10


def joules(nvml):
    gpu, millijoules = ctypes.c_void_p(), ctypes.c_ulonglong()
    assert not nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(gpu))
    assert not nvml.nvmlDeviceGetTotalEnergyConsumption(gpu, ctypes.byref(millijoules))
    return millijoules.value / 1000


def without_gpm():
    """A copy of NVML that lacks one function of GPM, as if the GPU were older."""
    ctypes.CDLL("libnvidia-ml.so.1")
    path = next(word for word in Path("/proc/self/maps").read_text().split() if "libnvidia-ml" in word)
    copy = Path(path).read_bytes().replace(b"nvmlGpmQueryDeviceSupport\0", b"nvmlXxxQueryDeviceSupport\0")
    return {"LD_LIBRARY_PATH": f"{real.write('old/libnvidia-ml.so.1', copy).parent}:{real.env['LD_LIBRARY_PATH']}"}


def samplers():
    """The CPU seconds and resident KiB of each."""
    found = subprocess.run(["pgrep", "-f", "gpuaffinity helper usage"], capture_output=True, text=True).stdout.split()
    stats = [Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split() for pid in found]
    return [((int(stat[11]) + int(stat[12])) / 100, 4 * int(stat[21])) for stat in stats]


def duty():
    nvml, program = ctypes.CDLL("libnvidia-ml.so.1"), nvcc("duty.cu")
    assert not nvml.nvmlInit_v2()
    for percent in (0, 30, 70):
        before = joules(nvml)
        runs = [real.start(program, percent, SECONDS, PEAK_MIB, **USAGE),
                real.start(program, 0, SECONDS, 1, **USAGE, **without_gpm())]
        time.sleep(3)
        early = samplers()
        time.sleep(SECONDS - 5)
        costs = [f"{(late[0] - first[0]) / (SECONDS - 5):.2%} of a core, {late[1] - first[1]:+} KiB"
                 for first, late in zip(early, samplers())]
        outputs = [run.communicate() for run in runs]
        spent = joules(nvml) - before
        gpm, ring = (json.loads(err.splitlines()[-1])["usage"][0] for _, err in outputs)
        assert gpm["sm_percent"] is not None and ring["sm_percent"] is None, (gpm, ring)
        print(f"busy {float(outputs[0][0]):.1f}%: GPM {gpm['busy_percent']}, ring {ring['busy_percent']}; "
              f"{gpm['energy_joules']} J of {spent:.0f}; peak {gpm['memory_peak_mib']} MiB for {PEAK_MIB} and a "
              f"context; samplers {costs}", flush=True)


def usage_cost():
    mpi = system_mpi()
    stencil, ready = (nvcc(source, *nvcc_flags(mpi)) for source in ("stencil.cu", "ready.cu"))

    def steps(**variables):
        return figures(real.launch(mpi, 1, stencil, 2048, 8192, **AS_IN_A_JOB, **variables))

    def launch(**variables):
        start = time.monotonic()
        real.launch(mpi, 8, ready, **variables).ok()
        return [1e3 * (time.monotonic() - start)]
    bare, ours = interleave(11, steps, partial(steps, **USAGE))
    for column, size in enumerate((2048, 8192)):
        show(f"stencil, {size}, speed with usage against without", "us", bare, ours, column)
    show("8 ranks from start to exit, with usage against without", "ms",
         *interleave(11, partial(launch, **USAGE), launch))


def status():
    program = nvcc("duty.cu")
    for percent in (0, 30, 70):
        run = real.start(program, percent, 7, 1, LD_PRELOAD=None)
        time.sleep(2)
        seconds, shares = [], []
        for _ in range(3):
            start = time.monotonic()
            gpu, = real.command("status", "--json").ok().reports[0]["gpus"]
            seconds.append(time.monotonic() - start)
            shares.append(gpu["busy_percent"])
        print(f"busy {float(run.communicate()[0]):.1f}%: status says {shares}, in at most {max(seconds):.2f} s",
              flush=True)

    mpi = system_mpi()
    stencil = nvcc("stencil.cu", *nvcc_flags(mpi))

    def steps():
        return figures(real.launch(mpi, 1, stencil, 2048, 8192, **AS_IN_A_JOB))

    def watched():
        watcher = real.start(COMMAND, "status", "--watch", "--json", LD_PRELOAD=None)
        times = steps()
        watcher.kill()
        assert '"stencil"' in watcher.communicate()[0]
        return times
    bare, ours = interleave(7, steps, watched)
    for column, size in enumerate((2048, 8192)):
        show(f"stencil, {size}, speed while watched against not", "us", bare, ours, column)
