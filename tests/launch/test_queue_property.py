"""Random mixes of limits, sizes, devices, kills and stops, with real processes, against the queue's rules."""
import random
import select
import signal
from dataclasses import dataclass

import pytest
from harness import settings, wait_until
from waiting import is_queued

GPUS, GIBS = 3, 80


@dataclass(eq=False)
class Run:
    cap: int
    gibs: int
    devices: list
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
    reservations = 0
    for run in (run for run in runs if run.gpu is None and not run.is_stopped):
        places = sum(fits(run, holders_of(runs, gpu)) for gpu in run.devices)
        if places > reservations or not is_queued(run.process):  # each earlier saver keeps one GPU at most
            return False
        reservations += bool(run.gibs)
    return True


@pytest.mark.parametrize("seed", range(6))
def test_no_limit_is_passed_nobody_waits_needlessly_and_all_start(node, build, seed):
    dice, runs = random.Random(seed), []
    node.env.update(SIM_GPUS=GPUS, SIM_MIB=0)

    def kill(run):
        run.process.kill()
        run.process.wait()
        runs.remove(run)

    for step in range(40):
        waiting = [run for run in runs if run.gpu is None]
        if step == 20 and waiting and seed < 2:  # each stop may cost 15 s
            waiting[0].process.send_signal(signal.SIGSTOP)
            waiting[0].is_stopped = True
        elif runs and dice.random() < 0.3:
            kill(dice.choice(runs))
        else:
            cap, gibs = dice.choice([(1, 0), (2, 0), (3, 0), (0, 20), (0, 50), (2, 30), (8, 70)])
            run = Run(cap, gibs, sorted(dice.sample(range(GPUS), dice.randint(1, GPUS))))
            run.process = node.start("stdbuf", "-oL", build.probe(), "work", "env=CUDA_VISIBLE_DEVICES", "hold",
                                     **settings(
                max_per_gpu=cap or None, gpu_memory=f"{gibs}G" if gibs else None,
                devices=",".join(map(str, run.devices))))
            runs.append(run)
        wait_until(lambda: is_settled(runs))
    for run in runs:
        run.process.send_signal(signal.SIGCONT)
        run.is_stopped = False
    while runs:
        wait_until(lambda: is_settled(runs) and any(run.gpu is not None for run in runs))
        kill(next(run for run in runs if run.gpu is not None))
