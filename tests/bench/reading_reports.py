"""The benchmark of `gpuaffinity summary`."""
import json
import os
import subprocess
import time

from harness import COMMAND, as_rank, settings
from made_up_reports import of_many_nodes
from measure import build, interleave, show, simulated


def timed(*command):
    """Its figures are seconds, and the largest resident size in MiB."""
    def side():
        start = time.monotonic()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        assert status == 0
        return [time.monotonic() - start, usage.ru_maxrss / 1024]
    return side


def summary():
    reports = [simulated.run(build.probe(), "work", **as_rank(local), **settings(report="json")).reports[0]
               for local in range(4)]
    small, large = simulated.directory / "small.json", simulated.directory / "large.json"
    for path, nodes in ((small, 25_000), (large, 250_000)):
        with open(path, "w") as file:
            file.writelines(of_many_nodes(reports, nodes))
    ours, jq, tenfold = interleave(5, timed(COMMAND, "summary", small), timed("jq", ".rank", small),
                                   timed(COMMAND, "summary", large))
    show("summary of 100,000 ranks, against jq .rank", "s", ours, jq)
    show("summary of a million ranks, against 100,000", "s", tenfold, ours)
    print(f"summary of a million ranks, resident {max(sample[1] for sample in tenfold):.0f} MiB")


def summary_of_usage():
    reports = [report for local in range(4) for report in simulated.run(
        build.probe(), "work", "pause=300", **as_rank(local), **settings(report="json", usage="yes")).reports]
    for end in reports[1::2]:
        end["usage"][0]["busy_timeline"] = [60] * 32  # as after a long job
    path = simulated.directory / "usage.json"
    with open(path, "w") as file:
        file.writelines(of_many_nodes(reports, 250_000))
    ours, jq = interleave(5, timed(COMMAND, "summary", path), timed("jq", ".rank", path))
    show("summary of a million ranks with end lines, against jq", "s", ours, jq)
    print(f"the same, resident {max(sample[1] for sample in ours):.0f} MiB")


def summary_of_runs():
    """Runs that overlap on a GPU that is a third busy, so that each is searched for company."""
    start, end = simulated.run(COMMAND, "run", "--max-per-gpu=1", build.probe(), "work", "pause=300", SIM_LOAD=30,
                               **settings(report="json", usage="yes")).reports
    paths = [simulated.directory / f"{runs}.json" for runs in (8_000, 80_000)]
    for path in paths:
        with open(path, "w") as file:
            for run in range(int(path.stem)):
                when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_770_000_000 + 50 * run))
                for line in start, {**end, "seconds": 100}:
                    print(json.dumps({**line, "pid": run, "time": when}, separators=",:"), file=file)
    few, many, jq = interleave(3, *(timed(COMMAND, "summary", path) for path in paths), timed("jq", ".rank", paths[1]))
    show("summary of 80,000 runs, against 8,000", "s", many, few)
    show("summary of 80,000 runs, against jq .rank", "s", many, jq)
