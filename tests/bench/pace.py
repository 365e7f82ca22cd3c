"""How the benchmarks' runs take their steps."""
import os
import time


def take_steps(step, asked, batch):
    """`asked` is a number of steps. For `with-N`, it waits until N runs are ready, and prints its steps a second."""
    if not asked.startswith("with-"):
        return step(int(asked))
    step(batch)
    open(f"ready.{os.getpid()}", "w").close()
    while sum(name.startswith("ready.") for name in os.listdir()) < int(asked[len("with-"):]):
        step(batch)
    start, steps = time.monotonic(), 0
    while time.monotonic() < start + 1.5:
        step(batch)
        steps += batch
    os.write(1, f"{steps / (time.monotonic() - start)}\n".encode())
