"""Separate runs that wait for a place, share MPS, and show as one job."""
import json
import os
import pty
import signal
import sys
import time
from pathlib import Path

import pytest
from harness import COMMAND, as_planned, as_rank, need, only_system_mpich, processes, settings, wait_until
from waiting import end, is_polling, is_queued, looks_again, queue_of, starts, still_waits, waiter

SHARE = "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"
FORMS = pytest.mark.parametrize("prefix", [[], [COMMAND, "run"]], ids=["preload", "run"])


@pytest.fixture
def probe(node, build):
    node.env.update(settings(max_per_gpu=1), SIM_GPUS=2)
    return build.probe()


def most_at_once(node):
    """From a log in which each run notes its list as it starts and ends."""
    loads, most = {}, 0
    for line in (node.directory / "log").read_text().splitlines():
        change, gpus = line.split()
        for gpu in gpus.split(","):
            loads[gpu] = loads.get(gpu, 0) + int(change)
            most = max(most, loads[gpu])
    return most, len(loads)


@FORMS
@pytest.mark.parametrize("variables, sizes, expected", [
    ({}, [1], (2, 2)), ({"SIM_GPUS": 4}, [1, 2, 4], (2, 4)), ({"SIM_GPUS": 1, "SIM_MIG": "0=3"}, [1], (2, 3)),
    ({"SIM_EXCLUSIVE": "0,1"}, [1], (1, 2))], ids=["plain", "groups", "mig", "exclusive"])
def test_the_cap_holds_when_runs_from_separate_terminals_race(node, probe, prefix, variables, sizes, expected):
    log = node.write("log", "")
    note = "system=echo {} $CUDA_VISIBLE_DEVICES >>log".format
    runs = [node.start(*prefix, probe, "work", note(1), "await=go", note(-1), **variables,
                       **settings(max_per_gpu=2, gpus_per_rank=sizes[i % len(sizes)])) for i in range(18)]
    wait_until(lambda: most_at_once(node) >= expected and log.read_text().count("\n") + sum(map(is_queued, runs)) == 18)
    node.write("event.go", "")
    assert [(*run.communicate(timeout=60), run.returncode) for run in runs] == [("", "", 0)] * 18
    assert most_at_once(node) == expected
    wait_until(lambda: not processes(node))


@FORMS
def test_runs_start_in_order_and_a_killed_one_frees_its_place(node, probe, prefix):
    node.env["SIM_GPUS"] = 1
    working = node.hold(1, *prefix, probe, "work", "hold")[0]
    waiting = [waiter(node, *prefix, probe, "work", "hold") for _ in range(4)]
    waiting.pop(1).kill()
    assert len(node.events("init")) == 1  # a waiter has not even started the driver
    for process in waiting:
        working.kill()
        assert starts(process)
        working = process
    assert [event["pid"] for event in node.events("work")][1:] == [process.pid for process in waiting]


@pytest.mark.parametrize("limit", [settings(max_per_gpu=2), settings(max_per_gpu=None, policy="first-free")],
                         ids=["queue", "claims"])
def test_a_run_on_two_gpus_takes_the_pair_with_an_empty_one(node, probe, limit):
    for size in (1, 1, 1, 2):
        node.hold(1, probe, "work", "system=echo $CUDA_VISIBLE_DEVICES >>log", "hold", SIM_GPUS=4,
                  **limit, **settings(gpus_per_rank=size, method="mask"))
    lists = (node.directory / "log").read_text().split()
    assert len({gpu for gpus in lists for gpu in gpus.split(",")}) == 4, lists


def test_a_run_that_wants_two_gpus_is_not_passed_and_does_not_deadlock(node, probe):
    first = node.hold(1, probe, "work", "hold")[0]
    wide = [waiter(node, probe, "work", "hold", **settings(gpus_per_rank=2, devices=order))
            for order in ("0,1", "1,0")]
    narrow = waiter(node, probe, "work", "hold")
    for leaving, coming in zip([first, *wide], [*wide, narrow]):
        assert is_queued(narrow)
        end(leaving)
        assert starts(coming)


def test_a_waiter_for_other_gpus_or_a_stopped_one_holds_nobody_up(node, probe):
    first = node.hold(1, probe, "work", "hold", CUDA_VISIBLE_DEVICES=0)[0]
    stopped, behind = (waiter(node, probe, "work", "hold", CUDA_VISIBLE_DEVICES=0) for _ in range(2))
    node.run(probe, "work", CUDA_VISIBLE_DEVICES=1).silent()
    stopped.send_signal(signal.SIGSTOP)
    end(first)
    assert starts(behind)
    stopped.kill()


def test_an_exclusive_gpu_that_a_stranger_holds_takes_no_runs(node, probe):
    node.env.update(SIM_EXCLUSIVE=0, SIM_BUSY=0)
    first = node.hold(1, probe, "work", "hold")[0]
    second = waiter(node, probe, "work", "hold")
    end(first)
    assert starts(second) and node.gpus("work") == "1 1"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_wait_and_the_programs_handlers_come_back(node, probe, number):
    script = f"import ctypes, os, signal; signal.signal({number}, lambda *_: print('handled'));" \
             f"ctypes.CDLL('libcuda.so.1').cuInit(0); os.kill(os.getpid(), {number})"
    holders = node.hold(2, probe, "work", "hold")
    ended, patient = (waiter(node, sys.executable, "-c", script) for _ in range(2))
    ended.send_signal(number)
    assert ended.wait() == -number
    end(holders[0])
    assert patient.communicate() == ("handled\n", "")


def test_a_long_wait_is_told_once_to_a_terminal_or_a_report(node, probe):
    holders = node.hold(2, probe, "work", "hold")
    reader, terminal = pty.openpty()
    quiet = waiter(node, probe, "work")
    told = waiter(node, probe, "work", **settings(report="text"))
    waiter(node, "sh", "-c", f"exec {probe} work 2>{os.ttyname(terminal)}")
    assert "waiting for a GPU with fewer than 1 process (GPUAFFINITY_MAX_PER_GPU)" in told.stderr.readline()
    assert b"waiting for a GPU" in os.read(reader, 500)
    end(holders[0])
    assert quiet.communicate() == ("", "")
    rest = told.stderr.read()
    assert "waiting" not in rest and float(rest.split("waited ")[1].split()[0]) >= 5
    os.close(reader), os.close(terminal)


def test_ranks_of_a_larger_job_count_as_load_and_never_wait(node, probe):
    ranks = [node.hold(1, probe, "work", "hold", **as_rank(local))[0] for local in range(4)]
    node.run(probe, "work", **as_rank(0, 1, world_size=2)).silent()
    only = waiter(node, probe, "work", "hold", **as_rank(0, 1))
    end(ranks[0])
    assert is_queued(only)
    end(ranks[2])
    assert starts(only) and node.gpus("work") == "0 1 0 1 0 0"


@only_system_mpich
@pytest.mark.parametrize("method", ["select", "mask"])
def test_a_launch_below_a_run_does_not_wait_for_that_run(node, probe, build, mpi, method):
    node.use(mpi)
    script = node.script("job", f"mpirun -n 1 {build.probe(mpi)} init work; mpirun -n 2 {build.probe(mpi)} init work")
    node.command("run", "--method", method, script, SIM_GPUS=1).silent()
    assert node.gpus("work") == "0 0 0"


def test_a_run_that_starts_as_another_ends_gets_the_freed_gpu(node, probe):
    node.env.update(settings(max_per_gpu=None, policy="first-free"))
    node.hold(1, probe, "work", "hold")
    leaving = node.hold(1, probe, "work", "hold")[0]
    (holder,) = map(int, node.run("pgrep", "-f", f"^{COMMAND.parent}/./gpuaffinity helper claims {leaving.pid} ").lines)
    os.kill(holder, signal.SIGSTOP)  # as on a busy node, where it wakes late
    end(leaving)
    run = node.start(probe, "work")
    wait_until(lambda: is_polling(run))
    os.kill(holder, signal.SIGCONT)
    assert run.communicate() == ("", "") and run.returncode == 0
    assert node.gpus("work") == "0 1 1"


@pytest.mark.parametrize("keys, variables, share", [
    ({"mps_share": "auto", "max_per_gpu": 8}, {}, 25), ({"mps_share": "auto"}, as_rank(0, 8), 50),
    ({"mps_share": "auto", "mps": "always"}, as_rank(0, 2), 100), ({"mps_share": "30 %"}, as_rank(0, 8), 30),
    ({"max_per_gpu": 8}, {}, None), ({"mps_share": 30, "mps": "keep"}, as_rank(0, 8), None),
    ({"mps_share": "auto", "policy": "first-free"}, {}, None), ({"mps_share": 30}, {**as_rank(0, 8), SHARE: 10}, 10)],
    ids=str)
@FORMS
def test_the_share_is_what_the_program_finds_and_what_plan_says(node, probe, with_mps_control, prefix, keys, variables,
                                                                share):
    node.env.update(settings(**{"max_per_gpu": None, "mps": "auto", "report": "json", **keys}), **variables)
    result = node.run(*prefix, probe, "work", f"env={SHARE}").warned(times=0)
    assert (result.lines, result.reports[0]["mps_share"]) == ([f"{SHARE}={share or '(unset)'}"], share)
    assert node.command("plan", "--json", "-n", variables.get("PMI_SIZE", 1)).reports[0]["mps_share"] == share
    assert ("skipped" in result.reports[0]["codes"]) == ("mps_share" in keys and share in (None, 10))


@FORMS
@pytest.mark.parametrize("mps", ["auto", "always"])
def test_separate_runs_of_a_job_share_a_daemon_that_leaves_with_the_last(node, probe, with_mps_control, prefix, mps):
    node.env.update(settings(max_per_gpu=None, policy="first-free", mps=mps), **{SHARE: 10})
    runs = node.hold(6, *prefix, probe, "work", "hold")
    assert node.gpus("daemon") == "0+1" and len(node.events("client")) == 6
    (daemon,) = processes(node, "mps-control -f")
    assert SHARE not in Path(f"/proc/{daemon}/environ").read_text()
    runs += node.hold(1, *prefix, probe, "work", "hold", PBS_JOBID=2)
    assert node.gpus("daemon") == "0+1 0+1"
    for run in runs:
        run.kill()
    wait_until(lambda: not processes(node))
    assert len(node.events("quit")) == 2


def test_a_run_that_arrives_while_the_daemon_leaves_gets_a_working_one(node, probe, with_mps_control):
    node.env.update(settings(max_per_gpu=4, mps="auto"))
    node.command("run", probe, "work", SIM_MPS_QUIT_MS=1000000).silent()  # the keeper must end that daemon
    wait_until(lambda: node.events("told-to-quit"))
    node.command("run", probe, "work").silent()
    assert (len(node.events("client")), len({event["pid"] for event in node.events("daemon")})) == (2, 2)


def test_one_run_for_each_gpu_needs_no_daemon(node, probe, with_mps_control):
    node.command("run", "--mps", "auto", probe, "work").silent()
    assert node.events("daemon") == []


@only_system_mpich
@pytest.mark.parametrize("launcher", ["", "mpirun -n 1"])
def test_summary_shows_an_ensemble_as_one_job(node, probe, build, mpi, with_summary, launcher):
    node.use(mpi)
    program = f"{build.probe(mpi)} init" if launcher else probe
    loop = f"exec 3<&0; for i in 1 2 3 4 5; do {COMMAND} run {launcher} {program} work <&3 & done; wait"
    results = [node.run("sh", "-c", loop, **settings(report="json")).ok() for _ in range(2)]
    jobs = node.summary(results[0].err + results[1].err, "--json").ok().reports
    assert [(job["runs"], job["findings"]) for job in jobs] == [(5, [])] * 2
    assert "5 runs on 1 node" in node.summary(results[0].err).out


def test_plan_shows_both_settings(node, probe, with_mps_control):
    flags = ["--max-per-gpu", 8, "--mps", "auto", "--mps-share", "auto"]
    shown = " ".join(node.command("plan", "-n", 1, *flags).ok().out.split())
    assert "(--max-per-gpu), so 16 runs work at once" in shown and "(--mps-share), which here means 25" in shown
    assert "policy = first-free (--max-per-gpu)" in shown
    assert "never wait" in node.command("plan", "-n", 4, *flags).out.replace("\n     ", "")
    assert "there is no MPS" in node.command("plan", "-n", 1, "--mps-share", 50).out
    (ran,) = node.command("run", "--report=json", *flags, probe, "work", **as_rank(0, 1)).reports
    assert node.command("plan", "-n", 1, "--json", "--report=json", *flags).reports == [as_planned(ran)]
    assert ran["overrides"] == "--max-per-gpu --mps --mps-share --report"


@pytest.mark.parametrize("key, value, words", [
    *(("max-per-gpu", value, "a count such as 8") for value in ("0", "-1", "many", "2.5")),
    *(("mps-share", value, "1 to 100") for value in ("0", "101", "half", "12.5"))])
def test_a_bad_value(node, probe, key, value, words):
    node.command("run", f"--{key}={value}", probe, "work").stopped(key, words)
    node.run(probe, "work", **settings(**{key.replace("-", "_"): value})).stopped(key, words)


def test_a_waiter_holds_up_nobody_whose_place_it_could_not_take(node, probe):
    node.hold(1, probe, "work", "hold", **settings(max_per_gpu=8, devices=0))
    picky = waiter(node, probe, "work", "hold", **settings(devices=0))
    node.hold(1, probe, "work", "hold", **settings(max_per_gpu=8))
    strict = waiter(node, probe, "work", "hold")
    node.hold(2, probe, "work", "hold", **settings(max_per_gpu=8))
    assert is_queued(picky) and is_queued(strict)


def test_a_freed_place_is_left_to_an_earlier_waiter_with_another_request(node, probe):
    first, = node.hold(1, probe, "work", "hold")
    node.hold(1, probe, "work", "hold")
    picky = waiter(node, probe, "work", "hold", **settings(devices=0))
    later = waiter(node, probe, "work", "hold")
    end(first)
    assert starts(picky) and still_waits(later)


def test_a_task_keeps_its_place_when_its_task_runner_has_ended(node, probe):
    node.env["SIM_GPUS"] = 1
    runner, = node.hold(1, COMMAND, "run", "sh", "-c", f"exec 3<&0; {probe} work hold <&3 & wait")
    later = waiter(node, probe, "work", "hold")
    runner.kill()
    looks_again(queue_of(node), 2)
    assert still_waits(later)
    runner.stdin.close()
    assert starts(later)


@pytest.mark.parametrize("later", [8, "none"])
def test_a_holders_limit_binds_those_who_come_later(node, probe, later):
    node.hold(1, probe, "work", "hold")
    for _ in range(3):
        node.hold(1, probe, "work", "hold", **settings(max_per_gpu=later, policy="first-free"))
    assert node.gpus("work") == "0 1 1 1"


def test_a_waiter_whose_standard_error_is_full_still_takes_its_turn(node, probe):
    holders = node.hold(2, probe, "work", "hold")
    script = "import fcntl, os, sys; os.write(2, bytes(fcntl.fcntl(2, 1032))); os.execv(sys.argv[1], sys.argv[1:])"
    mute = waiter(node, sys.executable, "-c", script, probe, "work", "hold", **settings(report="json", report_file="r"))
    assert "waiting" in waiter(node, probe, "work", **settings(report="text")).stderr.readline()
    end(holders[0])
    assert starts(mute)


def test_a_handler_that_another_thread_installs_during_the_wait_stays(node, probe):
    script = """if True:
        import ctypes, os, signal, sys, threading
        signal.signal(signal.SIGTERM, lambda *_: print("first"))
        waiting = threading.Thread(target=ctypes.CDLL("libcuda.so.1").cuInit, args=[0])
        waiting.start()
        sys.stdin.readline()
        signal.signal(signal.SIGTERM, lambda *_: print("checkpoint"))
        print("holding", flush=True)
        waiting.join()
        os.kill(os.getpid(), signal.SIGTERM)"""
    holders = node.hold(2, probe, "work", "hold")
    run = waiter(node, sys.executable, "-c", script)
    wait_until(lambda: not int(Path(f"/proc/{run.pid}/status").read_text().split("SigCgt:")[1].split()[0],
                               16) & 1 << 14)
    print(file=run.stdin, flush=True)
    assert starts(run)
    end(holders[0])
    assert run.communicate() == ("checkpoint\n", "")


@pytest.mark.parametrize("variables", [{}, as_rank(0, 1)], ids=["alone", "only-rank"])
def test_selftest_says_that_the_node_is_full(node, probe, variables):
    node.hold(2, probe, "work", "hold")
    result = node.command("selftest", "--max-per-gpu=1", **variables)
    assert result.status == 1 and "the node is full: a run would wait for a GPU with fewer than 1 process" in result.out


def test_a_report_tells_how_long_its_run_waited(node, probe):
    node.env.update(settings(report="json"), SIM_GPUS=1)
    first, = node.hold(1, probe, "work", "hold")
    later = waiter(node, probe, "work")
    time.sleep(0.1)
    end(first)
    assert json.loads(later.stderr.read())["waited_seconds"] > 0.1


def test_a_limit_needs_the_command_unless_the_site_has_set_it(node, probe, site):
    (node.directory / "bin" / COMMAND.name).unlink()
    node.run(probe, "work").stopped("max-per-gpu", "needs the gpuaffinity command", "make install")
    site("max-per-gpu = 1")
    node.run(probe, "work", **as_rank(0, 1), **settings(max_per_gpu=None)).silent()


def test_a_run_that_is_stopped_while_it_starts_the_helper_holds_up_nobody(node, probe):
    need("strace")
    first = node.start("strace", "-D", "-o", "calls", "-e", "inject=clone:signal=SIGSTOP:when=1", probe, "work")
    calls = node.directory / "calls"
    wait_until(lambda: calls.exists() and "stopped by SIGSTOP" in calls.read_text())
    node.run(probe, "work").silent()
    first.send_signal(signal.SIGCONT)
    assert (*first.communicate(), first.returncode) == ("", "", 0)


def test_a_helper_that_never_answers_is_an_error_and_no_hang(node, probe, site):
    node.script(f"bin/{COMMAND.name}", "exit 0")
    node.run(probe, "work").stopped("helper queue", "does not answer")


def test_more_waiters_than_the_helper_has_descriptors_all_start(node, probe):
    first = node.hold(1, "sh", "-c", f"ulimit -n 64; exec {probe} work hold", SIM_GPUS=1)[0]
    runs = [node.start(probe, "work", SIM_GPUS=1) for _ in range(50)]
    wait_until(lambda: sum(map(is_queued, runs)) > 30)
    end(first)
    assert [(*run.communicate(), run.returncode) for run in runs] == [("", "", 0)] * 50
