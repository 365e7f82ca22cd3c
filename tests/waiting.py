"""Runs that wait for a place, as /proc shows them."""
import contextlib
import os
import re
import select
from pathlib import Path

from harness import processes, wait_until

ANOTHER_USER = ["unshare", "--map-user=4321"]


def is_queued(process):
    """Whether it sleeps on a lifeline, and has no claim. `process` may be its id."""
    directory = Path(f"/proc/{getattr(process, 'pid', process)}")
    with contextlib.suppress(OSError):
        ours = [os.readlink(path) for path in (directory / "fd").iterdir() if int(path.name) >= 40]
        kinds = [link.split(":")[0] for link in ours]
        return "pipe" in kinds and kinds.count("socket") < 2 and any(
            "poll" in path.read_text() for path in directory.glob("task/*/wchan"))
    return False


def waiter(node, *argv, **variables):
    process = node.start(*argv, **variables)
    wait_until(lambda: is_queued(process) or process.poll() is not None)
    return process


def still_waits(process):
    """Except for the moment in which it asks its queue again."""
    def has_gone_on():
        return process.poll() is not None or select.select([process.stdout], [], [], 0)[0]
    wait_until(lambda: is_queued(process) or has_gone_on())
    return not has_gone_on()


def queue_of(node):
    """The one helper of the node's queue."""
    (helper,) = processes(node, "helper queue")
    return helper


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
