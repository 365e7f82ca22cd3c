"""The self-test's figures on a real GPU, against the same copies timed by hand."""
import contextlib
import time

from measure import figures, interleave, nvcc, real, show
from mps_by_hand import daemon_by_hand, leaving_no_mps


def selftest():
    for mps in ("keep", "auto"):
        seconds = []

        def ours():
            with leaving_no_mps():
                start = time.monotonic()
                rank = real.command("selftest", "-n", 2, "--json", "--mps", mps).ok().reports[0]["ranks"][0]
                seconds.append(time.monotonic() - start)
            assert rank["mps"] == (mps == "auto")
            return [rank["to_gpu"], rank["from_gpu"], rank["reads"][1]]

        def by_hand():
            with daemon_by_hand(real) if mps == "auto" else contextlib.nullcontext({}) as variables:
                return figures(real.run(nvcc("copies.cu"), LD_PRELOAD=None, **variables))
        sides = interleave(3, ours, by_hand)
        for column, name in enumerate(("to the GPU", "from the GPU", "from a neighbour")):
            show(f"selftest, mps = {mps}, {name}", "GB/s", *sides, column)
        print(f"selftest of 2 ranks, mps = {mps}: at most {max(seconds):.1f} s")
