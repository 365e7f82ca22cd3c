"""`tune` on the simulated node. Jobs print their speed, so that no test depends on a time."""
import json
import os
import pty
import signal
import time
from functools import partial

import pytest
from applications import MELT, prepare_water
from cures import paste
from harness import (COMMAND, TIMEOUT, need, need_locality, only_system_mpich, only_system_open_mpi, processes, prose,
                     settings, wait_until)
from topologies import addresses, made_up
from tuning import METRIC, PRINT_SPEED, SPEED, best_of, line_to_paste, ways_in

MPS, NEAR = {"mps": "auto"}, {"cpus": "near", "threads": "cores"}


@pytest.fixture(autouse=True)
def two_gpus(node, with_mps_control):
    node.env.update(SIM_GPUS=2, LD_PRELOAD=None)
    node.script("speed", SPEED)


def with_cores(node, cores):
    need_locality()
    node.env.update(SIM_PCI=addresses(2), HWLOC_XMLFILE=node.write("node.xml", made_up([0, 1], cores=cores // 2)),
                    HWLOC_THISSYSTEM=0)  # or hwloc keeps only the cores that this machine has


def ways_of(node, *argv, **variables):
    return ways_in(node.command("tune", "--json", *argv, **variables).ok().out)


def launched(node, mpi, body, ranks="{ranks}"):
    """The line of a job whose first rank runs that shell code. It reads its input first, since Hydra fails if that
    ends just as the ranks do."""
    node.use(mpi)
    job = node.script("job", f"[ ${mpi.rank_variable} = 0 ] || exit 0\ncat\n{body}")
    return [*METRIC, "mpirun", "-n", ranks, job]


def test_the_line_and_the_section_that_it_names_give_the_best_speed(node, build, mpi):
    node.use(mpi)
    job = [build.probe(mpi), "init", "work", "barrier", PRINT_SPEED]
    result = node.command("tune", "--ranks", "2,4", *METRIC, "mpirun", "-n", "{ranks}", *job).ok()
    assert result.err.startswith("Your job will run many times, in this directory.")
    assert "Best: 4 ranks, mps = auto. That is 1.40 times as fast as the plain line with 2 ranks." in prose(result)
    assert [" ".join(line.split()[3:]) for line in result.lines[:4]] == [
        "METRIC SPEED SETTINGS", "100 #######... 71% -", "50 ####...... 36% -", "140 ########## 100% mps = auto"]
    assert processes(node) == []

    node.forget()
    assert node.run("sh", "-c", line_to_paste(result.out)).ok().out == "Performance: 140 ns/day\n"
    assert node.gpus("work", mpi) == "0 1 0 1"
    assert paste(node, result.out) == ["[program probe]", "mps = auto"]
    assert node.command("run", "mpirun", "-n", 4, *job).ok().out == "Performance: 140 ns/day\n"


@only_system_mpich
def test_json_and_the_output_of_each_trial(node, mpi):
    result = node.command("tune", "--json", "--ranks", "4, 2", "--cpus", "keep", "--threads", "keep",
                          *launched(node, mpi, 'echo "Performance: $PMI_SIZE.5"')).ok()
    ways = [json.loads(line) for line in result.lines]
    assert list(ways[0]) == ["ranks", "settings", "command", "seconds", "metric", "trials", "failed", "best"]
    assert {(way["ranks"], way["metric"], way["failed"]) for way in ways} == {(2, 2.5, False), (4, 4.5, False)}
    assert best_of(ways) == (4, {})
    outputs = sorted(node.directory.glob("gpuaffinity-tune-*/*"))
    assert len(outputs) == sum(way["trials"] for way in ways) == result.err.count("\nTrial ")
    assert (outputs[0].name, outputs[0].read_text()) == ("01.out", "Performance: 2.5\n")


@only_system_mpich
def test_a_job_that_nothing_helps_keeps_its_plain_line(node, mpi):
    result = node.command("tune", "--ranks", "2,4", *launched(node, mpi, "echo Performance: 7")).ok()
    assert "No way is clearly faster than the plain line with 2 ranks.\n" in result.out
    assert result.lines[-1] == f"    {COMMAND} run mpirun -n 2 {node.directory}/job"


@only_system_mpich
@pytest.mark.parametrize("cores, flags, expected", [
    (32, [], [2, 4, 8, 16]), (6, [], [2, 4]), (32, ["--devices", "1"], [1, 2, 4, 8]),
    (32, ["--gpus-per-rank", "2"], [1, 2, 4, 8])], ids=str)
def test_by_default_up_to_eight_ranks_for_each_gpu_as_far_as_the_cores_go(node, mpi, cores, flags, expected):
    with_cores(node, cores)
    ways = ways_of(node, *flags, *launched(node, mpi, "echo Performance: 7"))
    assert sorted({way["ranks"] for way in ways}) == expected


@only_system_mpich
@pytest.mark.parametrize("ranks, flags, variables, expected", [
    (2, [], {}, [NEAR]),
    (4, [], {}, [MPS, {"policy": "block"}, NEAR]),
    (8, [], {}, [MPS, {"policy": "block"}, {**MPS, "mps-share": "auto"}, NEAR]),
    (8, [], {"SIM_GPUS": 1}, [MPS, {**MPS, "mps-share": "auto"}, NEAR]),
    (4, ["--mps", "keep"], {}, [{"policy": "block"}, NEAR]),
    (4, ["--map", "0,1,1,0"], settings(threads="keep"), [MPS, {"cpus": "near"}]),
], ids=str)
def test_it_tries_only_what_changes_something_and_was_not_given(node, mpi, ranks, flags, variables, expected):
    with_cores(node, 16)
    ways = ways_of(node, *flags, *launched(node, mpi, "echo Performance: 7", ranks), **variables)
    assert sorted(str(way["settings"]) for way in ways) == sorted(map(str, [{}, *expected]))
    assert all(way["ranks"] == ranks and " ".join(flags) in way["command"] for way in ways)


@only_system_mpich
def test_a_user_s_file_stays_and_a_site_s_mps_is_tried_without(node, mpi, site):
    site("mps = auto")
    node.write(".config/gpuaffinity.conf", "[program job]\npolicy = local-rank\ncpus = keep\nthreads = keep")
    result = node.run("bin/gpuaffinity", "tune", "--json", *launched(node, mpi, "echo Performance: 7", 4)).ok()
    assert [way["settings"] for way in ways_in(result.out)] == [{}, {"mps": "keep"}]
    assert "these are not varied: policy, cpus, threads." in result.err


@only_system_mpich
def test_threads_reach_an_openmp_runtime_that_reads_them_as_it_loads(node, mpi):
    need_locality()
    line = launched(node, mpi, 'echo "Performance: ${OMP_PLACES:+1}1"', 1)
    result = node.command("tune", *line).ok()
    assert "Best: cpus = near, threads = cores." in result.out
    assert "Put your program's name in place of the *" in result.out
    assert node.run("sh", "-c", line_to_paste(result.out), input="").ok().out == "Performance: 11\n"


@only_system_mpich
def test_a_way_that_fails_is_shown_and_never_wins(node, mpi):
    result = node.command("tune", "--ranks", "1,2", *launched(
        node, mpi, 'echo "Performance: $PMI_SIZE"; exit $((PMI_SIZE == 2 ? 3 : 0))')).ok()
    assert "Trial 2 (2 ranks): failed with status 3; see gpuaffinity-tune-" in result.err
    assert "failed: 02.out" in result.out and " -n 1 " in line_to_paste(result.out)


def test_if_all_fail_the_status_is_1(node):
    result = node.command("tune", "sh", "-c", "kill -KILL $$")
    assert result.status == 1 and "Every trial failed. See gpuaffinity-tune-" in result.out
    assert "was ended by signal 9" in result.err and "gpuaffinity run" not in result.out


@pytest.mark.parametrize("flag, expected", [("--metric", 2), ("--time", 1)])
def test_a_larger_metric_and_a_smaller_time_win(node, flag, expected):
    assert best_of(ways_of(node, "--ranks", "1,2", flag, "got (.*)", "echo", "got", "{ranks}")) == (expected, {})


@pytest.mark.parametrize("printed, expected", [
    (r"t=1\nt=2 t=3.5\nend\n", 3.5), (r"t=9\rt=1.5e-3\r\n", 0.0015), (r"\0\377t=1.25D+02", 125), (r"t=4s.\nt=n/a\n", 4),
], ids=str)
def test_the_last_number_counts(node, printed, expected):
    assert ways_of(node, "--time", "t=([^ ]+)", "printf", printed)[0]["metric"] == expected


def test_the_elapsed_time_is_the_trial_s_without_its_preparation(node):
    start = time.monotonic()
    way, = ways_of(node, "--budget", "0.01s", "--prepare", "sleep 0.3", "sleep", 0.2)
    assert 0.2 <= way["seconds"] <= time.monotonic() - start - 0.3 and way["metric"] is None


def test_prepare_runs_before_each_trial_with_its_ranks(node):
    ways = ways_of(node, "--ranks", "1,2", "--prepare", "echo prepare {ranks} >> log", *METRIC, "sh", "-c",
                   "echo trial {ranks} >> log; echo Performance: 1")
    lines = (node.directory / "log").read_text().splitlines()
    assert len(lines) == 2 * sum(way["trials"] for way in ways)
    assert lines[::2] == [line.replace("trial", "prepare") for line in lines[1::2]]


def test_no_trial_starts_after_the_budget(node):
    result = node.command("tune", "--json", "--budget", "0.01s", "--ranks", "1,2", "sleep", "0.02{ranks}").ok()
    assert [(way["ranks"], way["trials"], way["best"]) for way in ways_in(result.out)] == [(1, 1, True)]
    assert "The budget is spent" in result.err


def test_arguments_stay_text_in_the_trials_and_in_the_line_to_paste(node, mpi):
    words = ["a b", "it's", '"$HOME"', "$(touch made)", "`touch made`", "*", "", "x;y", "\\n", "a\nb", "é", "%s", "~",
             "{a,b}", "!!"]
    line = launched(node, mpi, 'printf "<%s>" "$@" >> seen; echo @ >> seen; echo Performance: 1', 2)
    pasted = line_to_paste(node.command("tune", *line, *words).ok().out)
    for shell in ("sh", "bash"):
        for text in (pasted, ways_of(node, *line, *words)[0]["command"]):
            node.run(shell, "-c", text, input="").ok()
    assert set((node.directory / "seen").read_text().split("@\n")) == {"".join(f"<{word}>" for word in words), ""}
    assert not (node.directory / "made").exists()


def test_each_trial_reads_the_whole_input(node):
    with open(node.write("input", "Performance: 5\n")) as file:
        out, _ = node.start(COMMAND, "tune", "--json", *METRIC, "cat", stdin=file).communicate(timeout=TIMEOUT)
    assert {(way["metric"], way["failed"]) for way in ways_in(out)} == {(5, False)} and ways_in(out)[0]["trials"] > 1


COUNTS_SIGNALS = """import os, signal, sys
if sys.argv[1] == "2":
    stopping = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
    signal.pthread_sigmask(signal.SIG_BLOCK, stopping)
    open("up", "w").close()
    print(signal.sigwait(stopping).name, flush=True)
    print(signal.sigtimedwait(stopping, 0.3) and "again")
"""


def check_interrupted(node, process, number):
    out, err = process.communicate(timeout=TIMEOUT)
    assert process.returncode == -number and "Trial 2 (2 ranks): interrupted" in err
    assert [line.split()[:2] for line in out.splitlines()[:3]] == [["RANKS", "TRIALS"], ["1", "1"], []]
    assert "Only the plain line with 1 rank was tried. The search ended early" in out
    assert max(node.directory.glob("gpuaffinity-tune-*/*")).read_text() == f"{number.name}\nNone\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_a_signal_goes_to_the_trial_and_the_table_so_far_is_printed(node, number):
    need("python3")
    process = node.start("env", "--default-signal", COMMAND, "tune", "--ranks", "1,2,3", "--mps", "keep",
                         "python3", "-c", COUNTS_SIGNALS, "{ranks}")
    wait_until((node.directory / "up").exists)
    process.send_signal(number)
    check_interrupted(node, process, number)


def test_ctrl_c_reaches_the_trial_once(node):
    need("python3")
    ours, theirs = pty.openpty()
    takes_terminal = ("import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); "
                      "os.execvp('env', ['env', '--default-signal', *sys.argv[1:]])")
    process = node.start("python3", "-c", takes_terminal, COMMAND, "tune", "--ranks", "1,2,3", "--mps", "keep",
                         "python3", "-c", COUNTS_SIGNALS, "{ranks}", stdin=theirs)
    wait_until((node.directory / "up").exists)
    os.write(ours, b"\3")
    check_interrupted(node, process, signal.SIGINT)
    os.close(ours), os.close(theirs)


@only_system_open_mpi
def test_lammps(node, mpi):
    need("lmp")
    node.use(mpi)
    ways = ways_of(node, "--ranks", "1,2", "--cpus", "keep", "--threads", "keep", "--time", "Loop time of ([0-9.]+)",
                   "mpirun", "-n", "{ranks}", "lmp", "-in", node.write("melt.in", MELT))
    assert [(way["ranks"], way["failed"], 0 < way["metric"] < way["seconds"]) for way in ways] == [
        (1, False, True), (2, False, True)]


@only_system_open_mpi
def test_gromacs(node, mpi):
    need("gmx_mpi")
    prepare_water(node, partial(node.launch, mpi, 1), "gmx_mpi", box=3)
    way, = ways_of(node, "--budget", "0.01s", *METRIC, "mpirun", "-n", 1, "gmx_mpi", "mdrun", "-ntomp", 1, "-nobackup")
    assert way["metric"] == float((node.directory / "md.log").read_text().split("Performance:")[1].split()[0])
