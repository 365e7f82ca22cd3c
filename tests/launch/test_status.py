"""gpuaffinity status: the node's GPUs and ranks now, with or without the library in the job."""
import json
import os
import pty
import pwd
import re
import shlex
import shutil
import signal

import pytest
from cures import TUNE_LINE, paste
from harness import COMMAND, OWN_NAMESPACE, as_rank, only_system_mpich, processes, prose, settings, wait_until
from waiting import ANOTHER_USER, queue_of, waiter


def job(node, build, mpi, ranks, *steps, **variables):
    node.use(mpi)
    node.forget()
    (node.directory / "end").unlink(missing_ok=True)
    launcher = node.start(mpi.mpirun, "-n", ranks, build.probe(mpi), "init", *steps, "barrier",
                          "system=echo holding; until [ -e end ]; do sleep 0.1; done", **variables)
    assert [launcher.stdout.readline() for _ in range(ranks)] == ["holding\n"] * ranks
    return launcher


def finish(node, launcher):
    node.write("end", "")
    launcher.wait()


def status(node, **variables):
    return node.command("status", "--json", **variables).warned(times=0).reports[0]


def ranks_of(answer):
    return [[process["rank"] for process in gpu["processes"]] for gpu in answer["gpus"]]


def codes(answer):
    return [finding["code"] for finding in answer["findings"]]


def test_a_good_job_shows_each_rank_under_its_gpu(node, build, mpi):
    launcher = job(node, build, mpi, 3, "work", PBS_JOBID=7)
    answer = status(node)
    assert (ranks_of(answer), codes(answer), len(node.events("context"))) == ([[0], [1], [2], []], [], 3)
    assert [(gpu["busy_percent"], gpu["sm_percent"], gpu["memory_used_mib"]) for gpu in answer["gpus"][2:]] == [
        (60, 30, 600), (0, 0, 0)]
    process = answer["gpus"][0]["processes"][0]
    assert (process["job"], process["program"], process["memory_mib"]) == ("7", "probe", 600)
    assert process["age_seconds"] >= 1
    finish(node, launcher)


@only_system_mpich
@pytest.mark.parametrize("steps, found", [
    (["work"], ["idle-gpus", "shared-without-mps"]), (["work", "set=local", "work"], ["stray-context"])])
def test_a_job_without_the_library_is_judged_and_run_cures_it(node, build, mpi, steps, found):
    launcher = job(node, build, mpi, 4, *steps, LD_PRELOAD=None)
    shown = prose(node.command("status"))
    assert codes(status(node)) == found and "start the job with 'gpuaffinity run'" in shown
    assert shown.count(TUNE_LINE) == found.count("shared-without-mps")
    finish(node, launcher)
    launcher = job(node, build, mpi, 4, *steps)
    assert codes(status(node)) == []
    finish(node, launcher)


@only_system_mpich
@pytest.mark.parametrize("steps, variables", [
    ("set=local work enable=next", {}), ("set=local work enable=next", {"LD_PRELOAD": None}),
    ("set=local work 123:enable=0", {}), ("open set=local work", {}),
    ("work", settings(devices="0,1", mps="keep")), ("work", {"GPUAFFINITY_CONFIG": "own.conf"})], ids=str)
def test_a_job_that_does_as_it_should_gets_no_advice(node, build, mpi, steps, variables):
    node.write("own.conf", "[library libwitness.so]\ndevices = 2,3\nmps = keep")
    launcher = job(node, build, mpi, 4, *steps.split(), **variables)
    assert codes(status(node, cwd="/")) == []
    finish(node, launcher)


@only_system_mpich
def test_the_cure_for_a_job_with_the_library(node, build, mpi, with_mps_control):
    launcher = job(node, build, mpi, 8, "work")
    shown = node.command("status").ok().out
    assert "shared-without-mps" in shown and TUNE_LINE in shown
    paste(node, shown[shown.index("shared-without-mps"):])
    finish(node, launcher)
    launcher = job(node, build, mpi, 8, "work")
    assert codes(status(node)) == []
    finish(node, launcher)


def test_mig_instances_have_their_own_processes(node, build):
    node.env.update(SIM_GPUS=1, SIM_MIG="0=2")
    node.hold(1, build.probe(), "work", "hold", **as_rank(1, 2))
    assert ranks_of(status(node)) == [[], [], [1]]


def test_what_cannot_be_read_is_left_blank(node, build):
    held, = node.hold(1, build.probe(), "work", "hold", **as_rank(0))
    blank = {"job": None, "rank": None, "local_rank": None, "program": None, "memory_mib": 600, "age_seconds": None}
    ended = status(node, SIM_PID_SHIFT=1 << 23)
    assert ended["gpus"][0]["processes"] == [{"pid": held.pid + (1 << 23), **blank}]
    node.wrapper = [*OWN_NAMESPACE, "sh", "-c", '"$@"; true', "sh"]  # whose process 1 is not NVML's
    assert status(node, SIM_BUSY=1)["gpus"][1]["processes"] == [{"pid": 1, **blank}]


def test_names_cannot_put_control_characters_on_the_terminal(node, build):
    name = "a\x1b[2J\x07\n\udcff\u202eé"
    node.hold(1, shutil.copy(build.probe(), node.directory / name), "work", "hold", **as_rank(0), PBS_JOBID=name * 9)
    shown = node.command("status").ok()
    assert "2J" in shown.out and "é" in shown.out and not set(shown.out) & set("\x1b\x07\ufffd\u202e")
    assert max(map(len, shown.lines)) <= 80


def test_a_node_with_no_gpu(node):
    assert "finds no GPU" in node.command("status", "--watch", SIM_GPUS=0).ok().out


def test_each_node_answers_once(node, mpi):
    assert len(node.launch(mpi, 3, COMMAND, "status", "--json").ok().reports) == 1


def test_watch_sees_a_process_come(node, build):
    watch = node.start(COMMAND, "status", "--watch", "--json")
    assert ranks_of(json.loads(watch.stdout.readline())) == [[]] * 4
    node.hold(1, build.probe(), "work", "hold", **as_rank(2))
    wait_until(lambda: ranks_of(json.loads(watch.stdout.readline())) == [[], [], [2], []])


@pytest.mark.parametrize("height, shown", [(50, "PID"), (12, "GPU 1: 2 processes, ranks 1,5")])
def test_watch_fits_the_terminal(node, build, height, shown):
    for local in (1, 5):
        node.hold(1, build.probe(), "work", "hold", **as_rank(local, 8))
    ours, theirs = pty.openpty()
    node.run("stty", "-F", os.ttyname(theirs), "rows", height).ok()
    node.start("sh", "-c", f"exec {COMMAND} status --watch >{os.ttyname(theirs)}")
    with open(ours) as screen, open(theirs):
        assert shown in "".join(screen.readline() for _ in range(9))


def test_a_list_of_processes_that_is_refused_is_not_called_empty(node):
    node.env["SIM_FAIL"] = "nvmlDeviceGetComputeRunningProcesses=4"
    shown = node.command("status").ok().out
    assert "refuses to list" in shown and "0 processes" not in shown and status(node)["gpus"][0]["processes"] is None


def test_it_shows_places_promises_and_who_waits_for_what(node, build):
    node.env.update(SIM_GPUS=2)
    node.hold(2, *ANOTHER_USER, build.probe(), "work", "hold", **settings(max_per_gpu=4, gpu_memory="39G", devices=0))
    runs = [waiter(node, *user, build.probe(), "work", "env=it's \x1b", **settings(gpu_memory="12G", devices=0))
            for user in [[], ANOTHER_USER] * 11]
    shown, = node.command("status", "--json").ok().reports
    assert [(gpu["max_per_gpu"], gpu["promised_mib"]) for gpu in shown["gpus"]] == [(4, 78 << 10), (None, 0)]
    assert [run["pid"] for run in shown["waiting"]] == [run.pid for run in runs]
    first = shown["waiting"][0]
    assert shlex.split(first["command"]) == [str(build.probe()), "work", "env=it's \x1b"]
    assert first["waited_seconds"] >= 1
    assert (first["user"], first["reason"]) == (pwd.getpwuid(os.getuid())[0], "a GPU with 12.0 GiB of memory to spare")
    text = node.command("status").ok().out
    assert "places: 2 taken, limit 4, 78.0 GiB promised\n" in text and text.count("places:") == 1
    assert re.search(rf"^22 runs wait for a GPU with 12.0 GiB.*\n +PID +USER +WAITED +COMMAND\n +{runs[0].pid} ",
                     text, re.M)
    assert "and 2 more" in text and "\x1b" not in text


def test_it_shows_what_auto_has_found_and_outlasts_a_stopped_queue(node, build):
    node.env.update(SIM_GPUS=1)
    node.hold(1, build.probe(), "take=10", "hold", **settings(max_per_gpu="auto"))
    wait_until(lambda: "places: 1 taken, limit 1 (auto), 12.7 GiB promised" in node.command("status").out)
    helper = queue_of(node)
    os.kill(helper, signal.SIGSTOP)
    assert "queues did not answer" in node.command("status").ok().out
    os.kill(helper, signal.SIGCONT)


def test_a_queue_that_does_not_answer_leaves_the_others_waiters_in_order(node, build):
    node.env.update(settings(max_per_gpu=1), SIM_GPUS=1)
    node.hold(1, build.probe(), "work", "hold")
    runs = [waiter(node, build.probe(), "work", PBS_JOBID=job).pid for job in (1, 2, 3) * 2]
    for helper in processes(node, "helper queue"):
        os.kill(helper, signal.SIGSTOP)
        listed = [run["pid"] for run in status(node)["waiting"]]
        os.kill(helper, signal.SIGCONT)
        assert len(listed) >= 2 and listed == sorted(listed, key=runs.index)
