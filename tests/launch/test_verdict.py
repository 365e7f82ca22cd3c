"""What ends a launch with --usage."""
import re
import shutil

import pytest
from harness import COMMAND, LIBRARY, as_rank, only_system_mpich, processes, settings, wait_until
from working_jobs import FORMS, Job

pytestmark = pytest.mark.usefixtures("with_summary")
WORK = ["work", "pause=300"]


@pytest.fixture(autouse=True)
def leaves_no_sampler(node):
    yield
    wait_until(lambda: not processes(node, "helper usage"))


def verdicts(result):
    return re.findall(r"^Job .*: (\d+) ranks? on 1 node$", result.err, re.M)


@pytest.mark.parametrize("form", FORMS)
def test_a_launch_ends_with_one_verdict_with_time_bars_and_cures(node, build, mpi, form):
    result = Job("init work pause=300", "", ranks=6).launch(node, build, mpi, form, **settings(usage="yes"))
    assert (verdicts(result.warned(times=0)), result.out) == (["6"], "")
    assert re.search(r"^Elapsed .*^Busy +#+\.+ +\d+%.*^shared-without-mps.*mps = auto", result.err, re.M | re.S)


def test_it_is_what_summary_says_of_the_report(node, build):
    result = node.command("run", "--usage", "--report-file=job.json", build.probe(), *WORK).ok()

    def without_times(text):
        return [line for line in text.split("\n") if line and not line.startswith("Elapsed")]
    assert result.err.endswith("Nothing is wrong.\n")
    assert without_times(result.err) == without_times(node.command("summary", "job.json").out)


@pytest.mark.parametrize("others", ["pause=100000", "exit=3"])
def test_the_first_rank_to_fail_gives_it_before_the_others_are_killed(node, build, mpi, others):
    script = node.script("rank", f'[ ${mpi.rank_variable} = 1 ] && exec "$@" exit=3\nexec "$@" pause=200 {others}')
    result = node.launch(mpi, 3, script, build.probe(mpi), "init", *WORK, "barrier", **settings(usage="yes"))
    assert result.status and verdicts(result) == ["3"] and "failed (first rank 1, with status 3)" in result.err


def test_there_is_none_while_ranks_have_yet_to_come(node, build):
    assert verdicts(node.run(build.probe(), "work", **as_rank(0, 2), **settings(usage="yes")).ok()) == []


@pytest.mark.parametrize("world, keys, said", [
    (0, {}, "--report-file job.json, and then run: gpuaffinity summary job.json"),
    (0, {"report_file": "a b;.%h.%r"}, r"nodes, run: gpuaffinity summary a\ b\;.*.*"), (1, {}, None)])
def test_on_several_nodes_the_first_says_how_to_sum_it_up(node, build, world, keys, said):
    result = node.run(build.probe(), "work", **as_rank(0, 1, world, 2), **settings(usage="yes", **keys)).ok()
    assert [line.endswith(said) for line in result.messages if "sum up" in line] == [True] * bool(said)
    assert verdicts(result) == []


def test_neither_a_sites_usage_nor_each_run_of_a_loop_get_one(node, build, site):
    site(f"usage = yes\nreport-file = {node.directory}/spool.json")
    node.run(build.probe(), "work", **as_rank(0, 1)).silent()
    assert verdicts(node.command("run", "--usage", "--max-per-gpu=2", build.probe(), "work").ok()) == []


def test_a_build_without_jansson_says_why_there_is_none(node, build):
    command = [shutil.copy(path, node.directory) for path in (LIBRARY, COMMAND)][1]
    assert "Jansson" in node.run(command, "run", "--usage", build.probe(), "work").ok().messages[-1]


@only_system_mpich
@pytest.mark.parametrize("steps, variables, said", [
    ("", {}, "unused-gpus"), ("0:work", {}, "unused-gpus"), ("0:work", {"PBS_JOBID": 7}, "unused-gpus"),
    ("work", {"SIM_LOAD": 0}, "too short to judge"), ("work", {"SIM_LOAD": 9}, "too short to judge"),
    ("work", {"SIM_MIG": "0=4", "SIM_GPUS": 1, "SIM_GENERATION": 8}, "not every GPU was seen to work"),
    ("work", {}, "Nothing is wrong")])
def test_nothing_is_wrong_only_with_gpus_that_were_seen_to_work(node, build, mpi, steps, variables, said):
    job = Job(f"init {steps} pause=300 barrier", "")
    verdict = job.launch(node, build, mpi, "preload", **variables, **settings(usage="yes")).ok().err
    assert verdict.count(said) == 1 and ("Nothing is wrong" in verdict) == (said == "Nothing is wrong")


@only_system_mpich
def test_a_rank_whose_child_works_has_used_its_gpu(node, build, mpi):
    result = node.launch(mpi, 2, build.probe(mpi), "init", f"system={build.probe()} work pause=1000",
                         **settings(usage="yes"))
    assert result.ok().err.endswith("Nothing is wrong.\n")


@only_system_mpich
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("report, more", [(None, False), ("text", True)])
def test_usage_alone_prints_one_line_for_each_rank(node, build, mpi, form, report, more):
    lines = Job("init set=0 work", "").launch(node, build, mpi, form, **settings(usage="yes", report=report)).messages
    assert (sum("ended after" in line for line in lines), len(lines) > 4) == (4, more)
