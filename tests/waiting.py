"""Runs that wait for a place, as the node's table of sockets shows them."""
import re
from pathlib import Path

from harness import wait_until


def is_queued(process, kind="queue"):
    """`process` may be its id."""
    pid = getattr(process, "pid", process)
    return any(f"@gpuaffinity/{kind}/" in line and line.split("/")[-1][16:24] == f"{pid:08x}"
               for line in Path("/proc/net/unix").read_text().splitlines())


def waiter(node, *argv, reserves=False, **variables):
    process = node.start(*argv, **variables)
    wait_until(lambda: is_queued(process, "saving" if reserves else "queue") or process.poll() is not None)
    return process


def starts(process):
    return process.stdout.readline() == "holding\n"


def end(process):
    process.stdin.close()
    assert process.wait() == 0


def sleeps_of(pid):
    """How often the process has gone to sleep. It must be alive."""
    return int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1])


def looks_again(pid, times=10):
    """Returns once a process that polls has done so that often more, which shows that it had its chance to act."""
    enough = sleeps_of(pid) + times
    wait_until(lambda: sleeps_of(pid) >= enough)


def is_polling(process):
    """Or has ended."""
    return process.poll() is not None or sleeps_of(process.pid) > 50
