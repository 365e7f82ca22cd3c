"""Random mixes of users, limits, sizes, devices, nested runs, kills and stops, with real processes."""
import contextlib
import os
import random
import select
import signal
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from harness import COMMAND, processes, settings, wait_until
from waiting import ANOTHER_USER, is_queued

GPUS, GIBS = 3, 80
SEEDS = int(os.environ.get("TEST_SEEDS", 8))


@dataclass(eq=False)
class Run:
    cap: int
    gibs: int
    devices: list
    outer_gibs: int = 0  # that an outer `run` waits for, before the inner one asks for its own
    process: object = None
    gpu: int = None
    is_stopped: bool = False


def fits(run, holders):
    caps = [each.cap for each in [run, *holders] if each.cap]
    return len(holders) < min(caps, default=99) and sum(each.gibs for each in [run, *holders]) <= GIBS


def holders_of(runs, gpu):
    return [run for run in runs if run.gpu == gpu]


def is_settled(runs):
    """Notes who has started. True if each that still waits has a reason."""
    for run in runs:
        if run.gpu is None and select.select([run.process.stdout], [], [], 0)[0]:
            gpu = int(run.process.stdout.readline().split("=")[1])
            assert gpu in run.devices and fits(run, holders_of(runs, gpu)), (run, runs)
            run.gpu = gpu
    waiting = [run for run in runs if run.gpu is None]
    for run in (run for run in waiting if not run.is_stopped):
        largest = replace(run, gibs=max(run.gibs, run.outer_gibs))
        places = sum(fits(largest, holders_of(runs, gpu)) for gpu in run.devices)
        reservations = sum(bool(other.gibs or other.outer_gibs) for other in waiting if other is not run)  # a GPU each
        if places > reservations or not is_queued(run.process):
            return False
    return not waiting or any(run.gpu is not None or run.is_stopped for run in runs)


def start(node, build, dice):
    cap, gibs = dice.choice([(1, 0), (2, 0), (3, 0), (0, 20), (0, 50), (2, 30), (8, 70)])
    run = Run(cap, gibs, sorted(dice.sample(range(GPUS), dice.randint(1, GPUS))))
    flags = [f"--max-per-gpu={cap or 'none'}", f"--gpu-memory={f'{gibs}G' if gibs else 'none'}"]
    prefix = dice.choice([[], [], [COMMAND, "run"], [COMMAND, "run", "--gpu-memory=20G", COMMAND, "run", *flags]])
    run.outer_gibs = 20 if prefix.count("run") == 2 else 0
    run.process = node.start(*dice.choice([[], ANOTHER_USER]), *prefix, build.probe(), "work",
                             "env=CUDA_VISIBLE_DEVICES", "hold",
                             **settings(max_per_gpu=cap or None, gpu_memory=f"{gibs}G" if gibs else None,
                                        devices=",".join(map(str, run.devices))))
    return run


def has_begun(helper):
    return "eventpoll" in str([os.readlink(path) for path in Path(f"/proc/{helper}/fd").iterdir()])


def disturb_a_helper(node, dice, number):
    helpers = processes(node, "helper queue")
    with contextlib.suppress(OSError, IndexError):  # it may have ended
        helper = helpers[int(dice.random() * len(helpers))]
        wait_until(lambda: has_begun(helper))
        os.kill(helper, number)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_limit_is_passed_nobody_waits_for_ever_and_nothing_is_left(node, build, seed):
    dice, runs = random.Random(seed), []
    node.env.update(SIM_GPUS=GPUS, SIM_MIB=0)
    mark, stop_step = node.uuid(0)[-12:], dice.randrange(5, 40)

    def kill(run):
        run.process.kill()
        run.process.wait()
        runs.remove(run)

    for step in range(40):
        waiting = [run for run in runs if run.gpu is None and not run.is_stopped]
        if waiting and dice.random() < 0.05:
            waiting[0].process.send_signal(signal.SIGSTOP)
            waiting[0].is_stopped = True
        elif runs and dice.random() < 0.3:
            kill(dice.choice(runs))
        else:
            runs.append(start(node, build, dice))
        if step == stop_step and seed % 4 == 0:  # which costs 12 s
            disturb_a_helper(node, dice, signal.SIGSTOP)
        elif dice.random() < 0.2:
            disturb_a_helper(node, dice, signal.SIGKILL)
        wait_until(lambda: is_settled(runs))
    for run in runs:
        run.process.send_signal(signal.SIGCONT)
        run.is_stopped = False
    while runs:
        wait_until(lambda: is_settled(runs))
        kill(next(run for run in runs if run.gpu is not None))
    wait_until(lambda: not processes(node) and mark not in Path("/proc/net/unix").read_text())
