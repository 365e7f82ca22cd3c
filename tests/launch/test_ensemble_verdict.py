"""With --usage, all that one `run` starts ends in one verdict."""
import json
import re
import signal
import sys

import pytest
from cures import paste
from harness import COMMAND, need, processes, wait_until

pytestmark = pytest.mark.usefixtures("with_summary")
RUN = ["run", "--usage", "--max-per-gpu=2"]


@pytest.fixture
def probe(node, build):
    node.env.update(PATH=f"{build.probe().parent}:{node.env['PATH']}")
    yield
    wait_until(lambda: not processes(node))


def titles(text):
    return re.findall(r"^Job .*: (\d+ \w+) on 1 node$", text, re.M)


def failed(text):
    return sorted(re.findall(r"^  (killed|status \d+) +(.*)$", text, re.M))


TASKS = "work\n" * 15 + "work exit=3\nexit=4\ndie=abort\nwork die=abort\ndie=_exit\n"
FAILED = [("killed", "probe die=abort"), ("killed", "probe work die=abort"), ("status 3", "probe die=_exit"),
          ("status 3", "probe work exit=3"), ("status 4", "probe exit=4")]
RUNNERS = {
    "xargs": ["xargs", "-P8", "-L1", "sh", "-c", 'probe "$@" 2>&1; grep -q x /dev/null; true', "sh"],
    "parallel": ["parallel", "-j8", "--colsep", " ", "probe"],
    "runs inside": ["sh", "-c", f"while read steps; do {COMMAND} run probe $steps & done; wait"],
    "python": [sys.executable, "-c",
               "import subprocess, sys; [subprocess.run(['probe', *line.split()]) for line in sys.stdin]"],
}


@pytest.mark.parametrize("runner", RUNNERS.values(), ids=RUNNERS)
def test_it_counts_the_runs_and_names_those_that_failed_even_before_cuda(node, probe, runner):
    need(runner[0])
    result = node.command(*RUN, "--report-file=report", *runner, input=TASKS)
    assert (titles(result.err), result.messages) == (["20 runs"], []) and "15 finished, 5 failed" in result.err
    assert failed(result.err) == FAILED and "rank" not in result.err.lower() and "Waits  " in result.err
    assert node.command("summary", "report").ok().out in result.err
    assert len(node.command("summary", "--json", "report").reports[0]["ensemble"]["failed"]) == 5


def test_it_is_there_when_run_returns_and_no_run_prints_a_line(node, probe):
    script = f"seq 3 | {COMMAND} {' '.join(RUN)} xargs -I X probe work pause=300 2>err; cat err"
    out = node.run("sh", "-c", script, LD_PRELOAD=None).ok().out
    assert titles(out) == ["3 runs"] and out.endswith("Nothing is wrong.\n") and "ended after" not in out
    assert node.command(*RUN, "--report", "xargs", "-n1", "probe", input="work work").err.count("ended after") == 2


def test_it_comes_when_the_task_runner_is_killed_or_has_ended_before_its_tasks(node, probe):
    killed, = node.hold(1, COMMAND, *RUN, "sh", "-c", "probe work; probe work; echo holding; read line")
    killed.send_signal(signal.SIGKILL)
    early = node.start(COMMAND, *RUN, "sh", "-c",
                       "for n in 1 2; do probe work tell=$n await=go & done; probe await=1 await=2")
    early.wait()
    node.write("event.go", "")
    assert [titles(run.communicate()[1]) for run in (killed, early)] == [["2 runs"]] * 2


def test_a_daemon_that_a_script_leaves_holds_neither_the_verdict_nor_the_output(node, probe):
    result = node.command(*RUN, "sh", "-c", "probe work; probe await=go >/dev/null 2>&1 &", timeout=30)
    assert titles(result.err) == ["1 run"]
    wait_until(lambda: not processes(node, "helper usage"))
    node.write("event.go", "")


def test_with_no_limit_it_has_the_cure_for_runs_that_crowd_one_gpu(node, probe):
    node.write("task", "exec probe work tell=$1 await=1 await=2 await=3 await=4 pause=300")
    line = ["run", "--usage", "xargs", "-P4", "-n1", "sh", "task"]
    result = node.command(*line, input="1 2 3 4").ok()
    assert titles(result.err) == ["4 runs"] and "idle-gpus" in result.err and "Nothing is wrong" not in result.err
    paste(node, result.err[result.err.index("idle-gpus"):])
    node.forget()
    assert node.command(*line, input="1 2 3 4").ok().err.endswith("Nothing is wrong.\n")
    assert sorted(node.gpus("work").split()) == ["0", "1", "2", "3"]


def test_it_gives_the_median_memory_and_names_the_largest_run(node, probe):
    tasks = "take=2 pause=1200\n" * 7 + "take=39 pause=1200\n"
    verdict = node.command(*RUN, "xargs", "-P8", "-L1", "probe", input=tasks, SIM_MIB=0).ok().err
    assert "median 2.0 GiB, largest 39.0 GiB" in verdict and "the largest was probe take=39 pause=1200" in verdict
    assert "gpu-memory" not in verdict


def test_it_names_the_limit_that_auto_found_and_the_size_for_a_run_out_of_memory(node, probe):
    tasks = "take=30 tell=first pause=2500\nawait=first check take=30 take=30 take=30\n"
    verdict = node.command("run", "--usage", "--max-per-gpu=auto", "xargs", "-P2", "-L1", "probe", input=tasks,
                           SIM_GPUS=1, SIM_RATES=50, SIM_START_MS=500, SIM_LOAD=99, SIM_MIB=0).err
    assert "max-per-gpu = 1 on GPU 0: one run keeps it busy" in verdict
    assert re.search(r"status 3 +probe .*take=30\n +out of GPU memory; start it with --gpu-memory 109G", verdict)


def test_three_ensembles_from_one_terminal_are_three_jobs_and_a_loop_is_one(node, probe):
    run = f"{COMMAND} run --max-per-gpu 2 --report-file report"
    node.run("sh", "-c", f"for n in 2 3 4; do seq $n | {run} xargs -I X probe work; done; "
                         f"for n in 1 2 3; do {run} probe work; {run} sh -c 'probe work; true'; done",
             LD_PRELOAD=None).silent()
    assert sorted(titles(node.command("summary", "report").ok().out)) == ["2 runs", "3 runs", "4 runs", "6 runs"]


def test_command_lines_go_to_the_users_report_and_never_to_the_sites(node, probe, site):
    site(f"usage = yes\nreport-file = {node.directory}/spool")
    node.run(node.directory / "bin" / COMMAND.name, *RUN, "--report-file=own", "xargs", "-L1", "probe",
             input="work env=SECRET\nenv=SECRET exit=1")
    commands = [json.loads(line).get("command") for line in (node.directory / "own").read_text().splitlines()]
    assert sorted(filter(None, commands)) == ["probe env=SECRET exit=1", "probe work env=SECRET"]
    spool = (node.directory / "spool").read_text()
    assert '"end"' in spool and "SECRET" not in spool
