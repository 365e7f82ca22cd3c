"""What `tune` refuses, and what it leaves behind."""
import pytest
from harness import COMMAND, as_rank, only_system_mpich, processes
from tuning import METRIC, PRINT_SPEED, SPEED

JOB = ["touch", "started"]
WITH_RANKS = [*JOB, "{ranks}"]


@pytest.mark.parametrize("argv, variables, words", [
    ([], {}, ["needs a command", "{ranks}"]),
    (["--metric", "([0-9", *JOB], {}, ["--metric '([0-9'", "does not compile", "grep -E"]),
    (["--time", "took [0-9]+", *JOB], {}, ["--time", "has no group", "parentheses"]),
    (["--time", r"took (\d+)", *JOB], {}, ["--time", "[0-9]"]),
    (["--time", "(a)", "--metric", "(b)", *JOB], {}, ["both given"]),
    (["--ranks", "4,8", *JOB], {}, ["--ranks", "no {ranks}"]),
    *((["--ranks", ranks, *WITH_RANKS], {}, ["--ranks", "4,8,16"])
      for ranks in ("0", "4,x", "", "-1", "9" * 20, ",".join(map(str, range(1, 66))))),
    (["--budget", "10", *JOB], {}, ["--budget '10'", "has no unit", "10m"]),
    (["--budget", "1h30", *JOB], {}, ["has no unit"]),
    (["--budget", "soon", *JOB], {}, ["is no time"]),
    (["--budget", "-5m", *JOB], {}, ["is no time"]),
    (["--budget", "0s", *JOB], {}, ["no time for a trial"]),
    (["--policy", "blok", *JOB], {}, ["--policy", "'blok'"]),
    (["--config", "absent", *JOB], {}, ["--config", "absent"]),
    (["--devices", "9", *WITH_RANKS], {}, ["no GPU 9"]),
    (["no-such-program"], {}, ["no-such-program", "PATH"]),
    ([COMMAND, "run", "mpirun", *JOB], {}, ["'gpuaffinity run' of its own", "give its flags to 'tune'"]),
    (["mpirun", "-n", 2, COMMAND, "run", "--mps", *JOB], {}, ["'gpuaffinity run' of its own"]),
    (["sbatch", "job.sh"], {}, ["only queues a job", "script"]),
    (JOB, as_rank(1), ["started as a rank", "in front of the launcher"]),
    (WITH_RANKS, {"SIM_GPUS": 0}, ["no GPU", "--ranks"]),
], ids=lambda value: str(value)[:40])
def test_a_mistake_stops_it_before_any_trial(node, argv, variables, words):
    node.env["PATH"] = f"{node.script('bin/mpirun', 'touch started').parent}:{node.env['PATH']}"
    assert node.command("tune", *argv, **variables).stopped(*words).out == ""
    assert list(node.directory.glob("started")) == list(node.directory.glob("gpuaffinity-*")) == []


@pytest.mark.parametrize("budget", ["90s", "10 min", "1h30m", "1.5H", " 2 hours "])
def test_a_budget_as_people_write_it(node, budget):
    assert "budget" not in node.command("tune", "--budget", budget, *METRIC, "echo", "Performance: 1").ok().err


@pytest.mark.parametrize("script, trials", [
    ('{ echo data; touch sent; } | { ./await sent; "$0" tune true; }', 0),
    ('{ ./await started; echo data; touch sent; } | "$0" tune sh -c "touch started; ./await sent"', 1),
], ids=["at-once", "late"])
def test_input_in_a_pipe_is_refused(node, script, trials):
    node.script("await", "until [ -e $1 ]; do sleep 0.01; done")
    result = node.run("sh", "-c", script, COMMAND).stopped("pipe", "< FILE")
    assert (result.out, result.err.count("\nTrial ")) == ("", trials)


@pytest.mark.parametrize("printed, words", [
    ("nothing", "matches nothing"), ("t=1,234", "'1,234', which is no plain number")])
def test_a_pattern_that_the_first_good_trial_lacks_stops_it_there(node, printed, words):
    result = node.command("tune", "--ranks", "1,2,3", "--mps", "keep", "--time", "t=(.*)", "sh", "-c",
                          f"echo {printed}; [ {{ranks}} != 1 ]")
    last = max(node.directory.glob("gpuaffinity-tune-*/*"))
    result.stopped(words, str(last.relative_to(node.directory)))
    assert (last.name, last.read_text()) == ("02.out", f"{printed}\n")


def test_a_later_trial_without_the_pattern_has_only_failed(node):
    result = node.command("tune", "--ranks", "1,2", *METRIC, "sh", "-c", "[ {ranks} = 2 ] || echo Performance: 1").ok()
    assert "Trial 2 (2 ranks): printed no match" in result.err and "failed: 02.out" in result.out


def test_a_prepare_that_fails_stops_it_and_keeps_the_table(node):
    result = node.command("tune", "--ranks", "1,2", "--prepare", "mkdir once", "true", "{ranks}")
    result.stopped("--prepare 'mkdir once' failed with status 1", "02-prepare.out")
    assert result.lines[1].split()[:2] == ["1", "1"]


def test_no_file_is_overwritten(node):
    """Not one of an earlier search, nor one that the job puts where the next output would go."""
    node.command("tune", *METRIC, "echo", "Performance: 1").ok()
    earlier = {path: path.read_text() for path in node.directory.glob("gpuaffinity-tune-*/*")}
    precious = node.write("precious", "mine")
    node.command("tune", "sh", "-c", "for each in gpuaffinity-tune-*; do ln -s ../precious $each/02.out; done; true"
                 ).stopped("02.out", "File exists")
    assert precious.read_text() == "mine" and earlier and all(path.read_text() == earlier[path] for path in earlier)


@only_system_mpich
@pytest.mark.parametrize("ending", ["work", "1:exit=3"], ids=["ends", "fails"])
def test_no_mps_daemon_outlives_its_trial(node, build, mpi, with_mps_control, ending):
    node.use(mpi)
    node.script("speed", SPEED)
    node.script("all-ended", """for pid in $(sed -n '/"daemon"/s/.*"pid": *\\([0-9]*\\).*/\\1/p' record); do
        echo $pid >> checked; [ ! -e /proc/$pid ] || exit 1; done""")
    result = node.command("tune", "--mps", "auto", "--prepare", "./all-ended", *METRIC, "mpirun", "-n", 4,
                          build.probe(mpi), "init", "work", "barrier", PRINT_SPEED, "barrier", ending, SIM_GPUS=2,
                          SIM_MPS_QUIT_MS=300)
    assert result.status == (ending != "work"), result.err
    assert node.events("daemon") and processes(node) == []
    assert (node.directory / "checked").exists() == (ending == "work")
