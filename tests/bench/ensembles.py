"""Benchmarks of separate runs that wait for a place."""
import functools
import os
import random
import statistics
import subprocess
import time
from pathlib import Path

from harness import COMMAND, processes, settings, wait_until
from measure import HERE, build, real, simulated
from mps_by_hand import daemon_by_hand, leaving_no_mps
from waiting import is_queued, queue_of


def seconds_of(node, script, **variables):
    start = time.monotonic()
    node.run("bash", "-c", script, timeout=3600, LD_PRELOAD=None, **variables).silent()
    return time.monotonic() - start


OPENMM_RUN = f"python3 {HERE}/openmm_run.py"


@functools.cache
def openmm_variables():
    """Also saves the benchmark, and compiles its kernels."""
    prefix = os.environ["BENCH_OPENMM"]
    found = {"BENCH_OPENMM": prefix, "PYTHONPATH": f"{prefix}/lib/python3.12/site-packages",
             "OPENMM_PLUGIN_DIR": f"{prefix}/lib/plugins"}
    seconds_of(real, f"{OPENMM_RUN} && {OPENMM_RUN} 10", **found)
    return found


def openmm():
    run, steps, found = OPENMM_RUN, int(os.environ.get("BENCH_STEPS", 60000)), openmm_variables()

    def speed(runs, script, **variables):
        return runs * steps * 4e-6 * 86400 / seconds_of(real, script, **found, **variables)

    def ours():
        with leaving_no_mps():
            return speed(24, f"seq 24 | {COMMAND} run --max-per-gpu 8 --mps auto --mps-share auto "
                             f"xargs -P 16 -I X {run} {steps}")

    def by_hand():
        with daemon_by_hand(real) as variables:
            return speed(24, f"seq 24 | xargs -P 8 -I X {run} {steps}", CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=25,
                         **variables)
    for name, side in (("one at a time", lambda: speed(2, f"{run} {steps}; {run} {steps}")),
                       ("before xargs", ours), ("by hand", by_hand)):
        print(f"OpenMM, {name}: {side():.0f} ns/day", flush=True)


TORCH_RUN = f"python3 {HERE}/torch_run.py"


def pytorch():
    for steps in map(int, os.environ.get("BENCH_TORCH_STEPS", "150 50").split()):
        run = f"{TORCH_RUN} {steps}"
        print(f"A PyTorch run of {steps} steps alone: {min(seconds_of(real, run) for _ in range(2)):.1f} s", flush=True)
        for cap, loaded in ((1, 4), (2, 8)):
            ours = seconds_of(real, f"seq 8 | {COMMAND} run --max-per-gpu {cap} xargs -P {loaded} -I X {run}")
            theirs = seconds_of(real, f"seq 8 | xargs -P {cap} -I X {run}")
            print(f"8 such runs, {cap} on the GPU and {loaded} loaded: {ours:.1f} s against {theirs:.1f} s under "
                  f"xargs -P {cap}, {theirs / ours:.2f} times as fast", flush=True)


def hand_over():
    """The gap between one run's end and the next one's first kernel, and how much of it is ours."""
    task = real.write("task.py", """if True:
        import ctypes, sys, time
        cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        times = [time.time()]
        cuda.cuInit(0)
        times.append(time.time())
        assert not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        print(*times, time.time(), flush=True)
        sys.stdin.read()""")
    gaps, alone = [], []
    for _ in range(3):
        first = real.start("python3", task, **settings(max_per_gpu=1))
        first.stdout.readline()
        second = real.start("python3", task, **settings(max_per_gpu=1))
        time.sleep(0.7)
        first.communicate("")
        ended = time.time()
        _, started, ready = map(float, second.communicate("")[0].split())
        gaps.append((started - ended, ready - started))
        asked, started, ready = map(float, real.run("python3", task, input="", LD_PRELOAD=None).out.split())
        alone.append((started - asked, ready - started))
    for name, times in (("from a run's end, the next", gaps), ("with no library, a run", alone)):
        print(name, "has the driver after {:.0f} ms and its context {:.0f} ms later".format(
            *(1e3 * statistics.median(column) for column in zip(*times))), flush=True)


def by_memory():
    total = int(real.run("nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits").lines[0])
    # With their contexts, runs fill a little under a third or a half.
    tasks = [(f"--gpu-memory {int(total * share)}M", f"{TORCH_RUN} 150 {share - 0.025} 2>/dev/null && echo finished")
             for share in (0.33, 0.49) * 6]
    for name, prefix in (("under gpu-memory", f"{COMMAND} run {{}}"), ("started together", "")):
        script = "".join(f"{prefix.format(flag)} {task} & " for flag, task in tasks) + "wait"
        print(f"12 runs {name}: {len(real.run('bash', '-c', script, timeout=600, LD_PRELOAD=None).lines)} finish",
              flush=True)


def queue():
    random.seed(1)
    simulated.write("lengths", "".join(f"{random.randint(200, 2500)}\n" for _ in range(1000)))
    note = "'system=echo {} $CUDA_VISIBLE_DEVICES >>log'".format
    run = f"{build.probe()} work {note(1)} pause=LENGTH {note(-1)}"
    ours = seconds_of(simulated, f"for n in $(cat lengths); do {COMMAND} run --max-per-gpu 2 "
                                 f"{run.replace('LENGTH', '$n')} & done; wait", SIM_GPUS=8)
    loads, most = {}, 0
    for change, gpu in map(str.split, (simulated.directory / "log").read_text().splitlines()):
        loads[gpu] = loads.get(gpu, 0) + int(change)
        most = max(most, loads[gpu])
    theirs = seconds_of(simulated, f"parallel -q -j 16 {run.replace('LENGTH', '{}')} <lengths", SIM_GPUS=8)
    print(f"1,000 runs, 2 on each of 8 GPUs: at most {most} on a GPU; {ours:.1f} s against GNU parallel's "
          f"{theirs:.1f} s, {ours / theirs:.3f}")


def with_waiters(count, *steps):
    """Starts that many waiters behind 64 runs. Returns the helper's id, those runs, the waiters and their output."""
    env = {name: str(value) for name, value in {**simulated.env, **settings(max_per_gpu=8), "SIM_GPUS": 8}.items()}
    holders = simulated.hold(64, build.probe(), "work", "hold", **env)
    (never, _), (reader, writer) = os.pipe(), os.pipe()
    runs = [subprocess.Popen([build.probe(), *steps], env=env, stdin=never, stdout=writer, stderr=subprocess.DEVNULL)
            for _ in range(count)]
    wait_until(lambda: all(map(is_queued, runs[-100:])))
    return queue_of(simulated), holders, runs, reader


def cpu_seconds(*pids):
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids) / 1e9


def stop_all(runs):
    for run in runs:
        run.kill()
        run.wait()
    simulated.close()
    wait_until(lambda: not processes(simulated))
    simulated.forget()


def waiting():
    helper, holders, runs, reader = with_waiters(1000, "work", "hold")
    pids = [helper, *(run.pid for run in runs)]
    before = cpu_seconds(*pids)
    time.sleep(30)
    print(f"1,000 waiting runs and their helper: {(cpu_seconds(*pids) - before) / 30:.2%} of a core")
    delays = []
    for holder in holders[:41]:
        time.sleep(0.1 + random.random() / 50)
        start = time.monotonic()
        holder.kill()
        os.read(reader, 100)
        delays.append(1e3 * (time.monotonic() - start))
    print(f"from a run's death to the next one's first work: {statistics.median(delays):.0f} ms, "
          f"at most {max(delays):.0f}")
    stop_all(runs)


def long_queue():
    """The helper's cost until all have been served."""
    costs = []
    for count in (1000, 10000):
        helper, holders, runs, _ = with_waiters(count, "work")
        holders[0].kill()
        assert not any(run.wait() for run in runs)
        peak = next(line for line in Path(f"/proc/{helper}/status").read_text().splitlines() if "VmHWM" in line)
        costs.append((cpu_seconds(helper), int(peak.split()[1])))
        print("the helper of {} runs: {:.1f} s and {} KiB".format(count, *costs[-1]), flush=True)
        stop_all(runs)
    print("{:.1f} times the time, and {:.1f} times the memory".format(*(many / few for few, many in zip(*costs))))
