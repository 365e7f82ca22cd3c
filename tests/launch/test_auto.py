"""max-per-gpu = auto and gpu-memory = auto, with real processes. tests/unit/auto_limit.c has the curves."""
import json
import os
import signal
import sys

import pytest
from harness import COMMAND, DRIVER_FILE, processes, prose, settings, wait_until
from waiting import end, is_queued, looks_again, queue_of, starts, still_waits, waiter

RUN = [COMMAND, "run"]
SHARE = "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"


@pytest.fixture
def probe(node, build):
    node.env.update(SIM_GPUS=1, SIM_START_MS=500, SIM_NOISE=2)
    return build.probe()


def start_ensemble(node, probe, count, *flags, steps="", **variables):
    node.write("task", f"SIM_TAG=$1 exec {probe} check work {steps} await=$1")
    return node.start(*RUN, "--report-file=report", *flags, "sh", "-c", f"seq {count} | xargs -P {count} -n 1 sh task",
                      **variables)


def at_work(node):
    return list(dict.fromkeys(event["SIM_TAG"] for event in node.events("work")))


def reports(node):
    return [json.loads(line) for line in (node.directory / "report").read_text().splitlines()]


def finish(node, runner, count):
    for task in range(count):
        node.write(f"event.{task + 1}", "")
    out, err = runner.communicate()
    assert (runner.returncode, err) == (0, "")
    wait_until(lambda: not processes(node))
    return out


@pytest.mark.parametrize("variables", [{}, {"SIM_GENERATION": 8}, {"SIM_PID_SHIFT": 1 << 22}],
                         ids=["gpm", "power", "container"])
def test_the_limit_doubles_while_that_gains_and_then_goes_back(node, probe, variables):
    runner = start_ensemble(node, probe, 12, "--max-per-gpu=auto", SIM_RATES="30,60,60", **variables)
    wait_until(lambda: len(at_work(node)) == 4)
    looks_again(queue_of(node), 60)
    for task in at_work(node)[:3]:
        node.write(f"event.{task}", "")
    wait_until(lambda: len(at_work(node)) > 4)
    looks_again(queue_of(node), 8)
    assert len(at_work(node)) == 5
    finish(node, runner, 12)
    assert [(report["auto_limit"], report["auto_reason"]) for report in reports(node)][4] == (2, "no-gain")


@pytest.mark.parametrize("variables, reason", [
    ({"SIM_LOAD": 90}, "busy"),
    ({"SIM_GENERATION": 8, "SIM_FAIL": "nvmlDeviceGetPowerUsage=3"}, "unmeasured")])
def test_it_stays_at_1_and_says_why(node, probe, variables, reason):
    runner = start_ensemble(node, probe, 2, "--max-per-gpu=auto", "--gpu-memory=1G", SIM_RATES="30,60", **variables)
    wait_until(lambda: at_work(node))
    looks_again(queue_of(node), 20)
    assert len(at_work(node)) == 1
    finish(node, runner, 2)
    assert (reports(node)[1]["auto_limit"], reports(node)[1]["auto_reason"]) == (1, reason)


@pytest.mark.parametrize("shares", [[100, 100, 66], [100, 100, *[50] * 2, *[25] * 12]], ids=["few", "many"])
def test_a_run_s_share_follows_the_limit_as_far_as_runs_are_there(node, probe, with_mps_control, shares):
    count = len(shares)
    runner = start_ensemble(node, probe, count, "--max-per-gpu=auto", "--gpu-memory=none", "--mps", "--mps-share=auto",
                            steps=f"env={SHARE}", SIM_RATES=",".join(str(5 * n) for n in range(1, 17)), SIM_LOAD=99)
    wait_until(lambda: len(at_work(node)) == count)
    assert sorted(finish(node, runner, count).split()) == sorted(f"{SHARE}={share}" for share in shares)
    assert len(node.events("client")) == count


@pytest.mark.parametrize("variables", [{}, {"SIM_PID_SHIFT": 1 << 22}], ids=["plain", "container"])
def test_runs_are_promised_the_peak_and_a_fifth_once_the_first_is_steady(node, probe, variables):
    runner = start_ensemble(node, probe, 6, "--gpu-memory=auto", steps="take=18", **variables)
    wait_until(lambda: len(at_work(node)) == 3)
    looks_again(queue_of(node), 8)
    assert len(at_work(node)) == 3  # though four would fit
    first, second = sorted(event["ms"] for event in node.events("context"))[:2]
    assert second - first >= 5000
    finish(node, runner, 6)


def test_a_first_run_that_has_ended_tells_the_size_too(node, probe):
    runner = start_ensemble(node, probe, 4, "--gpu-memory=auto", steps="take=18")
    wait_until(lambda: at_work(node))
    looks_again(queue_of(node), 8)
    node.write(f"event.{at_work(node)[0]}", "")
    wait_until(lambda: len(at_work(node)) == 4)
    finish(node, runner, 4)


def test_a_run_that_fills_the_gpu_needs_no_margin(node, probe):
    finish(node, start_ensemble(node, probe, 3, "--gpu-memory=auto", steps="take=75 pause=600"), 3)


@pytest.mark.parametrize("runtime", ["13", "static"])
def test_runs_that_grow_late_wait_for_each_other_and_all_finish(node, build, probe, runtime):
    runner = start_ensemble(node, build.probe(runtime=runtime), 6, "--gpu-memory=auto", steps="await=grow take=30")
    wait_until(lambda: len(at_work(node)) == 6)
    node.write("event.grow", "")
    wait_until(lambda: sum(map(is_queued, processes(node))) == 4)
    assert finish(node, runner, 6) == ""


@pytest.fixture
def two_runs(node, probe):
    """Starts two runs of one loop that hold 30G each, and take more when they are told to."""
    def start(*later_steps):
        script = f"exec 3<&0; {probe} check take=30 tell=a {later_steps[0]} <&3 & " \
                 f"until [ -e event.a ]; do sleep 0.01; done; {probe} check take=30 tell=b {later_steps[1]}; wait"
        loop = node.start("sh", "-c", script, **settings(gpu_memory="auto", report_file="report", usage="yes"))
        wait_until((node.directory / "event.b").exists)
        return loop
    return start


def test_if_all_wait_the_newest_gets_its_error_and_its_report_has_the_size(node, two_runs):
    assert two_runs("await=b take=25", "take=25").communicate()[0] == "refused cudaMalloc 2\n"
    ends = [report for report in reports(node) if report["event"] == "end"]
    assert [(end["exit_status"], end.get("wanted_mib")) for end in ends] == [(3, (55 * 1024 + 600) * 6 // 5), (0, None)]
    assert ends[0]["pid"] == node.events("context")[1]["pid"]


@pytest.mark.parametrize("kills_helper", [False, True])
def test_an_allocation_is_tried_again_when_memory_is_given_back(node, two_runs, kills_helper):
    loop = two_runs("await=free give await=taken", "take=25 tell=taken")
    wait_until(lambda: any(map(is_queued, processes(node))))
    if kills_helper:
        os.kill(queue_of(node), signal.SIGKILL)
    node.write("event.free", "")
    assert loop.communicate()[0] == ""


def test_what_could_never_fit_fails_at_once(node, two_runs):
    loop = two_runs("hold", "take=60")
    assert sorted(loop.stdout.readline() for _ in range(2)) == ["holding\n", "refused cudaMalloc 2\n"]


LINKED = """#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
static const char *home_of(void *function) { Dl_info found; dladdr(function, &found); return found.dli_fname; }
int main(void) {
    void *context, *memory, *fetched, *driver = dlopen("libcuda.so.1", RTLD_NOW);
    cuGetProcAddress("cuMemAlloc", &fetched, 12000, 0);
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 2;
    printf("%s\\n%s\\n%s\\n", home_of(cuMemAlloc_v2), home_of(dlsym(driver, "cuMemAlloc_v2")), home_of(fetched));
    return cuMemAlloc_v2(&memory, 60ULL << 30);
}"""


@pytest.fixture
def linked(node, build):
    return build.program(node.write("linked.c", LINKED), "-fPIE", "-pie", DRIVER_FILE)


@pytest.mark.parametrize("flags, wrapped", [
    (["--max-per-gpu=2"], 0), (["--gpu-memory=70G"], 0), (["--max-per-gpu=auto", "--gpu-memory=70G"], 0),
    (["--max-per-gpu=auto"], 3), (["--gpu-memory=auto"], 3)])
def test_allocations_are_wrapped_only_where_memory_is_auto(node, linked, flags, wrapped):
    assert sum("libgpuaffinity" in line for line in node.command("run", *flags, linked).ok().lines) == wrapped


def test_a_program_that_is_linked_to_the_driver_waits_too(node, probe, linked):
    first, = node.hold(1, probe, "take=30", "hold", **settings(gpu_memory="31G"))
    second = node.start(*RUN, "--gpu-memory=auto", linked)
    wait_until(lambda: node.events("out-of-memory") and is_queued(second))
    end(first)
    assert second.wait() == 0


def test_a_worker_does_not_wait_for_the_memory_of_an_idle_pool(node, probe):
    script = node.write("pool.py", """if True:
        import ctypes, multiprocessing
        def take(barrier):
            cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
            cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxSetCurrent(context)
            barrier.wait()
            return cuda.cuMemAlloc_v2(ctypes.byref(context), ctypes.c_size_t(50 << 30))
        print(sorted(multiprocessing.Pool(2).map(take, [multiprocessing.Manager().Barrier(2)] * 2)))""")
    assert node.command("run", "--gpu-memory=auto", sys.executable, script, SIM_LOAD=0).ok().out == "[0, 2]\n"


def test_no_run_starts_on_a_gpu_where_an_allocation_waits(node, probe):
    node.env.update(settings(gpu_memory="auto"))
    first, = node.hold(1, probe, "take=30", "hold", **settings(gpu_memory="31G"))
    growing = node.start(probe, "take=60", "hold")
    wait_until(lambda: node.events("out-of-memory") and is_queued(growing))
    small = waiter(node, probe, "work", "hold", **settings(gpu_memory="1G"))
    assert still_waits(small)
    end(first)
    assert starts(growing) and starts(small)


def test_plan_shows_that_one_auto_implies_the_other(node, probe):
    shown = prose(node.command("plan", "--max-per-gpu", "auto", probe).ok())
    assert "gpu-memory = auto (--max-per-gpu), which is found as the runs work" in shown
    assert "gpu-memory = auto" not in prose(node.command("plan", "--max-per-gpu=auto", "--gpu-memory=none", probe).ok())
