"""usage = yes: the last line of a rank's report, however the rank ends and whatever happens to the sampler."""
import json
import os
import re
import shutil
import signal

import pytest
from cures import paste
from harness import COMMAND, LIBRARY, OWN_NAMESPACE, Result, as_rank, only_system_mpich, processes, settings, wait_until
from working_jobs import FORMS, Job

WORK = ["work", "pause=450"]


@pytest.fixture(autouse=True)
def with_usage(node):
    node.env.update(settings(usage="yes", report="json"))
    yield
    node.close()
    wait_until(lambda: not processes(node))


def ends(reports):
    return [report for report in reports if report["event"] == "end"]


def ends_in_file(node, count):
    """Once the sampler has left."""
    wait_until(lambda: not processes(node, "helper usage"))
    found = ends(map(json.loads, (node.directory / "report").read_text().splitlines()))
    assert len(found) == count
    return found


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("variables", [{}, settings(enable="observe"), settings(mps="always")],
                         ids=["placed", "observed", "mps"])
def test_each_rank_ends_with_its_gpus_figures(node, build, mpi, with_mps_control, form, variables):
    job = Job("init set=local%count work pause=450", "", ranks=2)
    reports = job.launch(node, build, mpi, form, **variables).warned(times=0).reports
    assert [report["event"] for report in reports] == ["start", "end"] * 2
    for start, end in zip(reports[::2], reports[1::2]):
        use, = end["usage"]
        assert end.items() >= {**start, "event": "end", "time": end["time"], "ended": "exit"}.items()
        assert use.items() >= {"uuid": node.uuid(end["rank"]), "busy_percent": 60, "sm_percent": 30,
                               "memory_peak_mib": 600, "memory_mib": 81920, "processes": 1}.items()
        assert end["seconds"] >= 0.45 and end["cpu_seconds"] > 0 and set(use["busy_timeline"]) == {60}
        assert use["energy_joules"] == pytest.approx(300 * (end["seconds"] - use["unsampled_seconds"]), abs=90)


@pytest.mark.parametrize("locale, bar", [("C.UTF-8", "▅"), ("C", "=")])
def test_the_flag_alone_gives_a_line_of_text_for_a_run_with_no_launcher(node, build, locale, bar):
    for policy in ([], ["--policy", "first-free"]):
        result = node.command("run", *policy, "--usage", build.probe(), *WORK, LC_ALL=locale,
                              **settings(usage=None, report=None))
        assert re.search(rf"pid \d+: ended after [\d.]+ s; GPU 0 busy 60% {bar}+, SMs 30%, 30\d W; "
                         r"peak memory 600 MiB$", result.warned(times=0).messages[-1].replace(" 299 W", " 300 W"))


@pytest.mark.parametrize("variables, known", [
    ({"SIM_GENERATION": 8}, {"busy_percent", "energy_joules", "busy_timeline", "memory_peak_mib"}),
    ({"SIM_MIG": "0=2"}, {"busy_percent", "sm_percent", "busy_timeline", "memory_peak_mib"}),
    ({"SIM_MIG": "0=2", "SIM_GENERATION": 8}, {"memory_peak_mib"}),
    ({"SIM_FAIL": "nvmlGpmSampleGet=3,nvmlDeviceGetComputeRunningProcesses=4"},
     {"busy_percent", "energy_joules", "busy_timeline"}),
    ({"SIM_FAIL": "nvmlDeviceGetHandleByUUID=15"}, set()),
], ids=["ring", "mig", "old-mig", "no-gpm", "lost"])
def test_what_a_gpu_cannot_tell_is_null(node, build, variables, known):
    end, = ends(node.run(build.probe(), *WORK, **as_rank(0), **variables).warned(times=0).reports)
    figures = ["busy_percent", "sm_percent", "energy_joules", "busy_timeline", "memory_peak_mib"]
    assert {name for name in figures if end["usage"][0][name] is not None} == known
    assert end["usage"][0]["busy_percent"] in (None, 60)


def test_energy_is_null_once_its_counter_was_reset(node, build):
    end, = ends(node.run(build.probe(), *WORK, "system=touch reset", **as_rank(0)).ok().reports)
    assert (end["usage"][0]["energy_joules"], end["usage"][0]["busy_percent"]) == (None, 60)


@only_system_mpich
def test_only_the_gpus_that_a_rank_used_are_listed(node, build, mpi):
    result = node.launch(mpi, 2, build.probe(mpi), "init", "leader", "set=1", *WORK, SIM_LOAD=0,
                         **settings(gpus_per_rank=2))
    assert [[use["uuid"] for use in end["usage"]] for end in ends(result.ok().reports)] == [[], [node.uuid(3)]]


@only_system_mpich
@pytest.mark.parametrize("variables, count", [({"SIM_MIG": "0=2", "SIM_GENERATION": 8}, 1),
                                              ({"SIM_PID_SHIFT": 1 << 22}, 1), ({"SIM_LOAD": 0}, 0)],
                         ids=["mig", "container", "idle"])
def test_a_context_that_we_made_is_unused_only_if_its_gpu_was_seen_idle(node, build, mpi, variables, count):
    """GCC's OpenACC adopts the current context, and makes no call that shows it."""
    end, = ends(node.launch(mpi, 1, build.probe(mpi), "init", "offload=0", "pause=450", **variables).ok().reports)
    assert len(end["usage"]) == count


@pytest.mark.parametrize("step, ended", [("system=kill -9 $PPID", "killed"), ("system=kill -SEGV $PPID", "killed"),
                                         ("die=abort", "killed"), ("die=_exit", "exit"), ("exit=3", "exit")])
def test_a_rank_that_dies_still_has_its_line(node, build, step, ended):
    assert node.run(build.probe(), *WORK, step, **as_rank(1), **settings(report_file="report")).status
    end, = ends_in_file(node, 1)
    assert (end["ended"], end["usage"][0]["busy_percent"]) == (ended, 60)


def test_so_have_all_ranks_after_mpi_abort(node, build, mpi):
    assert node.launch(mpi, 3, build.probe(mpi), "init", *WORK, "barrier", "abort",
                       **settings(report_file="report")).status
    assert all(end["usage"][0]["busy_percent"] == 60 for end in ends_in_file(node, 3))


def test_a_rank_that_outlives_sigterm_has_its_line_before_all_are_killed(node, build):
    rank, = node.hold(1, build.probe(), *WORK, "hold", **as_rank(0), **settings(report_file="report"))
    sampler, = processes(node, "helper usage")
    for number in (signal.SIGUSR1, signal.SIGHUP, signal.SIGTERM):
        os.kill(sampler, number)
    wait_until(lambda: '"killed"' in (node.directory / "report").read_text())
    rank.kill()
    ends_in_file(node, 1)


def test_run_stands_in_for_a_program_that_the_library_cannot_reach(node, build):
    node.env.update(as_rank(1), **settings(report_file="report"))
    node.command("run", "--method=mask", "env", "-u", "LD_PRELOAD", build.probe(), *WORK).silent()
    end, = ends_in_file(node, 1)
    assert (end["ended"], end["usage"][0]["memory_peak_mib"]) == (None, 600)
    node.command("run", node.script("wrapper", '"$@"; true'), build.probe(), *WORK).silent()
    assert ends_in_file(node, 2)[1]["program"] == "probe"


def test_a_child_or_a_fork_writes_no_line(node, build):
    result = node.run(build.probe(), "work", f"system={build.probe()} work", "fork", "exit=0", **as_rank(0))
    assert len(ends(result.ok().reports)) == 1


def test_a_missing_sampler_is_one_warning_that_stops_nothing(node, build, mpi):
    node.env.update(settings(strict="yes"), LD_PRELOAD=shutil.copy(LIBRARY, node.directory))
    result = node.launch(mpi, 3, build.probe(mpi), "init", "work").warned("lacks the GPUs' usage", "not installed")
    paste(node, result.warnings[0])
    assert ends(node.launch(mpi, 3, build.probe(mpi), "init", "work").warned(times=0).reports) == []


@only_system_mpich
def test_so_is_one_that_hangs(node, build, mpi):
    node.launch(mpi, 3, build.probe(mpi), "init", "work", SIM_USAGE_HANGS=1).warned("does not answer")
    os.kill(*processes(node, "helper usage"), signal.SIGALRM)  # as its own alarm does after a minute


def test_after_the_sampler_is_killed_the_line_has_no_figures_and_the_rank_says_so(node, build):
    rank, = node.hold(1, build.probe(), *WORK, "hold", **as_rank(0))
    os.kill(*processes(node, "helper usage"), signal.SIGKILL)
    wait_until(lambda: not processes(node, "helper usage"))
    out, err = rank.communicate("")
    end, = ends(Result(rank.returncode, out, err).warned("was ended while the job ran").reports)
    assert (rank.returncode, end["ended"], end["usage"][0]["busy_percent"]) == (0, "exit", None)


def test_without_it_there_is_no_sampler_and_no_such_line(node, build):
    result = node.run(COMMAND, "run", build.probe(), "work", "children", **as_rank(0), **settings(usage="no"))
    assert [report["event"] for report in result.ok().reports] == ["start"]


@only_system_mpich
@pytest.mark.parametrize("before, behind", [([], []), ([COMMAND, "run"], []), ([], [COMMAND, "run"])],
                         ids=["preload", "run outside", "run inside"])
def test_ranks_in_pid_namespaces_of_their_own_end_once_each(node, build, mpi, before, behind):
    result = node.launch(mpi, 3, *before, *OWN_NAMESPACE, *behind, build.probe(mpi), "init", *WORK,
                         **settings(report_file="report")).ok()
    # Only ranks that share a sampler get a verdict.
    assert (result.out, result.messages, result.err[:4]) == ("", [], "\nJob" if before else "")
    assert sorted((end["rank"], end["ended"]) for end in ends_in_file(node, 3)) == [(rank, "exit") for rank in range(3)]
    assert len((node.directory / "report").read_text().splitlines()) == 6


def test_runs_behind_a_script_count_once_each(node, build, with_summary):
    script = node.script("job", f"{build.probe()} work; true")
    runs = [node.start(COMMAND, "run", "--max-per-gpu=2", "--report-file=report", script) for _ in range(8)]
    assert [run.wait() for run in runs] == [0] * 8
    ends_in_file(node, 8)
    assert sum(job["runs"] for job in node.command("summary", "--json", "report").ok().reports) == 8
