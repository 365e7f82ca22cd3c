"""Who gets the next place, what a waiter is told, and what `run` holds before CUDA has started."""
import sys

import pytest
from harness import COMMAND, processes, settings, wait_until
from waiting import ANOTHER_USER, end, is_queued, starts, still_waits, waiter

RUN = [COMMAND, "run"]
USERS = pytest.mark.parametrize("owner", [[], ANOTHER_USER], ids=["one-user", "two-users"])


@pytest.fixture
def probe(node, build):
    node.env.update(SIM_GPUS=1)
    return build.probe()


def start_tasks(node, probe, owner, limit, count, places):
    """Behind xargs. Task N works until it is told event.N. Returns once all are at work or wait."""
    node.write("task", f"SIM_TAG=$1 exec {probe} work await=$1")
    runner = node.start(*owner, *RUN, limit, "sh", "-c", f"seq {count} | xargs -P {count} -n 1 sh task")
    wait_until(lambda: (len(node.events("work")), sum(map(is_queued, processes(node)))) == (places, count - places))
    return runner


def tags(node):
    return [event["SIM_TAG"] for event in node.events("work")]


def waits_in_cuda(node, run):
    """By the queue's own word, since a run also sleeps on a lifeline while it takes its booking over."""
    return (node.directory / "event.loaded").exists() and run.pid in [
        each["pid"] for each in node.command("status", "--json").reports[0]["waiting"]]


def finish(node, runner, count):
    for task in range(count):
        node.write(f"event.{task + 1}", "")
    assert (*runner.communicate(), runner.returncode) == ("", "", 0)


@USERS
@pytest.mark.parametrize("prefix", [[], RUN], ids=["preload", "run"])
def test_a_newcomer_gets_the_next_place_however_many_tasks_wait(node, probe, owner, prefix):
    runner = start_tasks(node, probe, owner, "--max-per-gpu=1", 12, 1)
    for served in (1, 2):  # so that the tasks have had a turn as an ensemble
        node.write(f"event.{tags(node)[-1]}", "")
        wait_until(lambda: len(tags(node)) > served)
    short = node.start(*prefix, probe, "tell=loaded", "work", SIM_TAG="short", **settings(max_per_gpu=1))
    wait_until(lambda: waits_in_cuda(node, short))
    finish(node, runner, 12)
    assert short.wait() == 0 and tags(node).index("short") == 3


@USERS
def test_two_ensembles_take_turns(node, probe, owner):
    holder, = node.hold(1, probe, "work", "hold", **settings(max_per_gpu=1), SIM_TAG="-")
    loop = f"for n in 1 2 3 4 5 6; do {probe} work pause=50 & done; wait"
    loops = [node.start(*user, "sh", "-c", loop, SIM_TAG=tag, **settings(max_per_gpu=1))
             for user, tag in (([], "a"), (owner, "b"))]
    wait_until(lambda: sum(map(is_queued, processes(node))) == 12)
    end(holder)
    assert [each.wait() for each in loops] == [0, 0] and "".join(tags(node)[1:]) in ("ab" * 6, "ba" * 6)


@USERS
def test_a_large_run_gets_its_turn_among_many_small_tasks(node, probe, owner):
    runner = start_tasks(node, probe, owner, "--gpu-memory=12G", 20, 6)
    large = node.start(*RUN, "--gpu-memory=75G", probe, "tell=loaded", "work", SIM_TAG="large")
    wait_until(lambda: waits_in_cuda(node, large))
    finish(node, runner, 20)
    assert large.wait() == 0 and tags(node).index("large") == 6


def test_large_runs_inside_small_ones_go_one_after_the_other(node, probe):
    inner = f"touch ready.$$; until [ $(ls ready.* | wc -l) = 2 ]; do sleep 0.01; done; " \
            f"{COMMAND} run --gpu-memory 70G {probe} work 'system=mkdir in' pause=100 'system=rmdir in'; true"
    runs = [node.start(*RUN, "--gpu-memory=20G", "sh", "-c", inner) for _ in range(2)]
    assert [run.communicate(timeout=30) for run in runs] == [("", "")] * 2 and len(node.events("work")) == 2


def test_a_booking_holds_up_later_bookings_and_nobody_who_has_reached_cuda(node, probe):
    node.env.update(settings(max_per_gpu=1))
    booked, = node.hold(1, *RUN, probe, "hold")
    later = waiter(node, *RUN, probe, "hold")
    node.run(probe, "work").silent()
    assert still_waits(later)
    end(booked)
    assert starts(later)


@pytest.mark.parametrize("how", ["mask", "static"])
def test_a_mask_or_a_program_out_of_reach_has_a_real_place(node, build, probe, how):
    node.env.update(settings(max_per_gpu=1))
    source = node.write("hold.c", '#include <stdio.h>\n'
                                  'int main(void) { puts("holding"); fflush(0); return !getchar(); }')
    command = ["--method=mask", probe, "hold"] if how == "mask" else [build("hold", "-static", source)]
    holder, = node.hold(1, *RUN, *command)
    later = waiter(node, probe, "work", "hold")
    assert still_waits(later)
    end(holder)
    assert starts(later)


def test_after_a_minute_a_booking_ends_unless_it_is_at_work_and_a_waiter_says_why(node, probe):
    node.env.update(settings(max_per_gpu=1), SIM_GPUS=2)
    node.hold(1, *RUN, "--devices=0", probe, "hold")
    unseen, = node.hold(1, *RUN, "--devices=1", "env", "-u", "LD_PRELOAD", probe, "work", "hold")
    first, second = (waiter(node, *RUN, f"--devices={gpu}", probe, "work", "hold") for gpu in (0, 1))
    assert starts(first) and "waiting for" in second.stderr.readline()
    assert still_waits(second)
    end(unseen)
    assert starts(second) and second.communicate() == ("", "")


@pytest.mark.parametrize("holder, asked, reason", [
    ({"max_per_gpu": 1}, {"max_per_gpu": 8}, "fewer than 1 process, which is the limit of the runs that are there"),
    ({"gpu_memory": "50G"}, {"max_per_gpu": 8, "gpu_memory": "40G"}, "40.0 GiB of memory to spare (GPUAFFINITY_GPU_"),
], ids=["others-limit", "memory"])
def test_a_waiter_gives_the_true_reason(node, probe, holder, asked, reason):
    node.hold(1, *ANOTHER_USER, probe, "work", "hold", **settings(**holder))
    assert reason in node.start(probe, "work", **settings(report="text", **asked)).stderr.readline()


def test_tasks_that_sleep_are_no_idle_pool(node, probe):
    task = node.write("task.py", "import ctypes, os, time; ctypes.CDLL('libcuda.so.1').cuInit(0); os.mkdir('in'); "
                                 "time.sleep(0 if os.path.exists('slept') else 7); os.rename('in', 'slept')")
    node.run(*RUN, "--max-per-gpu=1", "xargs", "-P2", "-n1", sys.executable, task, input="1 2", SIM_LOAD=0).silent()
