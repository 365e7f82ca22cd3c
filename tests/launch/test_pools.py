"""The workers of a process that holds a claim and leaves CUDA to them."""
import json
import sys

import pytest
from cures import paste
from harness import COMMAND, as_rank, need, only_system_mpich, processes, settings, wait_until
from waiting import end, is_queued, looks_again, queue_of, starts, still_waits, waiter

POOL = '''
import concurrent.futures, ctypes, multiprocessing, os, sys, time

def work(everyone):
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert not (cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) or
                cuda.cuCtxSetCurrent(context) or cuda.cuMemAlloc_v2(ctypes.byref(context), 64))
    open(f"ready.{os.getpid()}", "w").close()
    while sum(name.startswith("ready.") for name in os.listdir()) < everyone:
        time.sleep(0.01)

if __name__ == "__main__":
    kind, method, workers, everyone = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
    exec(os.environ.get("BEFORE", ""))
    context = multiprocessing.get_context(method)
    with (concurrent.futures.ProcessPoolExecutor(workers, context) if kind == "futures" else
          context.Pool(workers, maxtasksperchild=1 if kind == "fresh" else None)) as pool:
        list(pool.map(work, [everyone] * workers, chunksize=1))
'''
RUN = [COMMAND, "run", "--policy", "first-free"]


@pytest.fixture
def pool(node):
    node.env["LD_PRELOAD"], preload = None, node.env["LD_PRELOAD"]
    return [sys.executable, node.write("pool.py", POOL)], {"LD_PRELOAD": preload}


def gpus(node):
    return " ".join(sorted(node.gpus("work").split()))


@pytest.mark.parametrize("kind, method", [("pool", "fork"), ("pool", "spawn"), ("futures", "forkserver")])
@pytest.mark.parametrize("variables", [{}, as_rank(0, 1)], ids=["no-launcher", "only-rank"])
def test_workers_spread_behind_run_and_each_reports(node, pool, kind, method, variables):
    result = node.run(*RUN, "--report=json", *pool[0], kind, method, 4, 4, **variables).warned(times=0)
    assert gpus(node) == "0 1 2 3"
    assert sorted(report["gpus"][0]["index"] for report in result.reports) == [0, 1, 2, 3]


def test_under_an_explicit_mask_or_once_the_parent_has_started_cuda_they_stay(node, pool):
    node.run(*RUN, "--method", "mask", *pool[0], "pool", "spawn", 4, 4).silent()
    node.run(*RUN, *pool[0], "pool", "spawn", 2, 7, BEFORE="work(0)").silent()
    assert gpus(node) == "0 0 0 0 0 0 0"


@only_system_mpich
@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize("before, expected", [("", "0 1 2 3"), ("; work(0)", "0 0 0 0 0")])
def test_workers_of_an_only_rank_that_has_started_mpi(node, build, mpi, pool, method, before, expected):
    start_mpi = f"ctypes.CDLL('{build.library('probe.c', '-DAS_LIBRARY', '-DWITH_MPI', mpi=mpi)}', mode=1)" \
                ".take_step(b'init')"
    method = "spawn" if before else method  # a fork of a process that has started CUDA cannot use it
    node.run(*pool[0], "pool", method, 4, 4 + bool(before), **pool[1], **settings(policy="first-free"),
             BEFORE=start_mpi + before).ok()
    assert gpus(node) == expected


def test_a_task_runners_programs_take_turns_in_its_place(node, build):
    note = "'system=echo {} >>log'".format
    step = f"{build.probe()} work {note('in')} await=$1 {note('out')}"
    script = node.script("job", f"step() {{ {step}; }}; touch event.now; step now; step go & step go & wait")
    run = node.start(COMMAND, "run", "--max-per-gpu", 1, script, SIM_GPUS=1)
    wait_until(lambda: len(node.events("work")) > 1 and any(map(is_queued, processes(node, "await=go"))))
    node.write("event.go", "")
    assert run.communicate() == ("", "") and run.returncode == 0
    assert (node.directory / "log").read_text().split() == ["in", "out"] * 3


def test_workers_that_end_with_their_task_wait_for_a_place(node, pool):
    node.run(*RUN, "--max-per-gpu", 1, *pool[0], "fresh", "fork", 6, 2, SIM_GPUS=2, SIM_EXCLUSIVE="0,1").silent()
    assert len(node.events("work")) == 6


def test_a_pool_with_more_workers_than_places_ends_and_is_told_why(node, pool):
    node.configure("max-per-gpu = 1\n")
    result = node.run(*RUN, *pool[0], "pool", "spawn", 2, 2, SIM_GPUS=1, SIM_LOAD=0).warned("goes past max-per-gpu")
    paste(node, result.err)
    node.run(*RUN, *pool[0], "pool", "spawn", 2, 4, SIM_GPUS=1).silent()


ALONE_ON_EACH = "mkdir on.$CUDA_VISIBLE_DEVICES; touch seen.$CUDA_VISIBLE_DEVICES; " \
                "until [ $(ls seen.* | wc -l) = 4 ]; do sleep 0.01; done; rmdir on.$CUDA_VISIBLE_DEVICES"
TASK = "sh task"
TASK_RUNNERS = {
    "parallel": ["parallel", "-j", 8, "-N0", TASK, ":::", *range(8)],
    "xargs": ["sh", "-c", f"seq 8 | xargs -P 8 -I X {TASK}"],
    "make": ["make", "-s", "-j8"],
    "script": ["sh", "-c", f"for n in $(seq 8); do {TASK} & done; wait"],
    "runs inside": ["sh", "-c", f"for n in $(seq 8); do {COMMAND} run {TASK} & done; wait"],
    "joblib": [sys.executable, "-c", "import os, joblib; joblib.Parallel(8)("
                                     f"joblib.delayed(os.system)('{TASK}') for _ in range(8))"],
}


@pytest.mark.parametrize("runner", TASK_RUNNERS.values(), ids=TASK_RUNNERS)
def test_behind_any_task_runner_each_task_has_a_gpu_to_itself_and_reports(node, build, runner):
    need(runner[0])
    if "joblib" in str(runner):
        pytest.importorskip("joblib")
    node.write("task", f"exec {build.probe()} work 'system={ALONE_ON_EACH}'")
    node.write("Makefile", f"all: 1 2 3 4 5 6 7 8\n1 2 3 4 5 6 7 8:\n\t{TASK}\n")
    node.run(COMMAND, "run", "--max-per-gpu=1", "--report=json", "--report-file=report", *runner).silent()
    wait_until(lambda: not processes(node))
    reports = map(json.loads, (node.directory / "report").read_text().splitlines())
    assert sorted((report["pid"], str(report["gpus"][0]["index"])) for report in reports) == sorted(
        (event["pid"], event["gpu"]) for event in node.events("work")) and len(node.events("work")) == 8


@pytest.mark.parametrize("holder", ["script", "program"])
def test_a_run_with_an_environment_of_its_own_does_not_wait_for_its_ancestor(node, build, holder):
    kept = " ".join(f"{name}=${name}" for name in ("LD_LIBRARY_PATH", "SIM_RECORD", "SIM_GPUS"))
    inner = f"env -i {kept} {COMMAND} run --max-per-gpu 1 {build.probe()} work; true"
    outer = ["sh", "-c", inner] if holder == "script" else [build.probe(), "work", f"system={inner}"]
    node.command("run", "--max-per-gpu=1", *outer, SIM_GPUS=1).silent()
    assert len(node.events("work")) == 1 + (holder == "program")


def test_the_ranks_of_a_launcher_in_a_pools_script_get_all_gpus(node, build, mpi):
    node.use(mpi)
    node.configure("policy = first-free\n[program probe]\npolicy = local-rank\n")
    node.command("run", node.script("job", f"mpirun -n 4 {build.probe(mpi)} init work; true")).silent()
    node.expect("0 1 2 3", mpi)


def test_so_does_joblib(node, pool):
    pytest.importorskip("joblib")
    code = "import joblib, pool; joblib.Parallel(2)(joblib.delayed(pool.work)(2) for _ in range(2))"
    node.run(*RUN, "--max-per-gpu=1", sys.executable, "-c", code, SIM_GPUS=1, SIM_LOAD=0).warned("goes past")


@pytest.mark.parametrize("limit, load, words", [("--max-per-gpu=1", 60, None), ("--gpu-memory=50G", 0, "idle workers")])
def test_no_worker_passes_one_that_sleeps_on_a_kernel_or_goes_past_gpu_memory(node, pool, limit, load, words):
    run = node.start(*RUN, limit, "--report=text", *pool[0], "fresh", "fork", 2, 2, SIM_GPUS=1, SIM_LOAD=load)
    next(line for line in run.stderr if (words or "waiting for a GPU") in line)
    looks_again(queue_of(node), 25)  # more than it takes to pass an idle pool
    assert len(node.events("work")) == 1
    node.write("ready.0", "")
    assert "warning" not in run.stderr.read() and run.wait() == 0 and len(node.events("work")) == 2


COUNTING = """if True:
    import ctypes, os, subprocess, sys
    cuda = ctypes.CDLL("libcuda.so.1")
    assert not cuda.cuInit(0) and not cuda.cuDeviceGetCount(ctypes.byref(ctypes.c_int()))
    def start(count): return [subprocess.Popen(["sh", "task"]) for _ in range(count)]
    def finish(tasks): assert not any(task.wait() for task in tasks)
    def work(): assert not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
    exec(sys.argv[1])"""
FORMS = pytest.mark.parametrize("prefix", [[], [COMMAND, "run"]], ids=["preload", "run"])


@FORMS
def test_a_script_that_has_only_counted_gpus_is_a_task_runner(node, build, prefix):
    node.write("task", f"exec {build.probe()} work 'system={ALONE_ON_EACH}'")
    node.run(*prefix, sys.executable, "-c", COUNTING, "finish(start(8))", **settings(max_per_gpu=1)).silent()
    assert len(node.events("work")) == 8 and len(set(gpus(node).split())) == 4


def test_a_task_runner_that_works_after_its_tasks_waits_for_a_place_again(node, build):
    node.env.update(settings(max_per_gpu=1), SIM_GPUS=1)
    node.write("task", f"exec {build.probe()} work")
    runner, = node.hold(1, sys.executable, "-uc", COUNTING, "finish(start(2)); print('holding'); input(); work(); "
                                                            "print('holding'); sys.stdin.read()")
    other, = node.hold(1, build.probe(), "work", "hold")
    print(file=runner.stdin, flush=True)
    assert still_waits(runner)
    end(other)
    assert starts(runner) and still_waits(waiter(node, build.probe(), "work", "hold"))


def test_one_that_works_beside_its_tasks_waits_for_none_of_them_and_they_not_for_it(node, build):
    node.write("task", f"exec {build.probe()} work await=go")
    runner = node.start(sys.executable, "-c", COUNTING, "tasks = start(3); input(); work(); open('event.go', 'w'); "
                        "finish(tasks)", **settings(max_per_gpu=1), SIM_GPUS=1)
    wait_until(lambda: node.events("work") and sum(map(is_queued, processes(node))) == 2)
    assert (*runner.communicate("\n", timeout=60), runner.returncode) == ("", "", 0)


def test_a_fork_that_cannot_use_cuda_leaves_the_place_to_its_parent(node, build):
    node.env.update(settings(max_per_gpu=1), SIM_GPUS=1)
    parent = node.start(build.probe(), "count", "fork_to=count", "hold")
    assert "holding\n" in parent.stdout
    assert still_waits(waiter(node, build.probe(), "work", "hold"))


def test_a_program_that_a_run_executes_does_not_wait_for_that_run(node, build):
    result = node.run(build.probe(), "work", "exec=work", **settings(max_per_gpu=1, report="json"), SIM_GPUS=1,
                      timeout=60)
    assert len(result.warned(times=0).reports) == 1


@pytest.mark.parametrize("limit", ["--policy=first-free", "--max-per-gpu=1"])
@pytest.mark.parametrize("delay", ["", "while kill -0 $$ 2>/dev/null; do sleep 0.01; done;"], ids=["racing", "after"])
def test_the_tasks_of_a_script_that_has_ended_spread(node, build, limit, delay):
    script = f"for n in 1 2 3 4; do ({delay} exec {build.probe()} work await=go) & done"
    assert node.start(COMMAND, "run", limit, "sh", "-c", script).wait() == 0
    wait_until(lambda: len(node.events("work")) == 4)
    node.write("event.go", "")
    assert gpus(node) == "0 1 2 3"


def test_under_a_mask_tasks_that_work_at_once_are_told_that_they_count_as_one(node, build):
    node.configure("method = mask\n")
    node.command("run", "--max-per-gpu=1", "xargs", "-I", "X", build.probe(), "work", input="1\n2\n").silent()
    node.write("task", f"exec {build.probe()} work tell=$1 await=1 await=2 await=3 await=4")
    line = ["run", "--max-per-gpu=1", "xargs", "-P4", "-n1", "sh", "task"]
    result = node.command(*line, input="1 2 3 4").warned("counts all that 'run' starts as one run")
    paste(node, result.err)
    node.forget()
    node.command(*line, input="1 2 3 4").silent()
    assert gpus(node) == "0 1 2 3"


def test_two_pools_that_share_the_places_both_end(node, pool):
    late = "import multiprocessing, pool; context = multiprocessing.get_context('fork'); " \
           "first, second = (context.Process(target=pool.work, args=[4]) for _ in 'ab'); " \
           "first.start(); input(); second.start(); first.join(); second.join()"
    runs = [node.start(*RUN, "--max-per-gpu=2", sys.executable, "-c", late, SIM_GPUS=1, SIM_LOAD=0)
            for _ in range(2)]
    wait_until(lambda: len(node.events("work")) == 2)
    for run in runs:
        print(file=run.stdin, flush=True)
    assert ["goes past" in run.communicate(timeout=60)[1] for run in runs] == [True, True]
