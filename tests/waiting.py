"""Runs that wait for a place, as the node's table of sockets shows them."""
from pathlib import Path

from harness import wait_until


def is_queued(process, kind="queue"):
    return any(f"@gpuaffinity/{kind}/" in line and line.split("/")[-1][16:24] == f"{process.pid:08x}"
               for line in Path("/proc/net/unix").read_text().splitlines())


def waiter(node, *argv, saves_up=False, **variables):
    process = node.start(*argv, **variables)
    wait_until(lambda: is_queued(process, "saving" if saves_up else "queue") or process.poll() is not None)
    return process


def starts(process):
    return process.stdout.readline() == "holding\n"


def end(process):
    process.stdin.close()
    assert process.wait() == 0
