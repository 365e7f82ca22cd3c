"""The report's fields, its files, and what observing promises."""
import datetime
import getpass
import os

import pytest
from harness import COMMAND, as_rank, settings


@pytest.fixture(autouse=True)
def report(node):
    node.env.update(settings(report="json"))


def test_the_ranks_of_one_launch_share_a_job_and_tell_their_circumstances(node, build, mpi):
    cpu = min(os.sched_getaffinity(0))
    first, second = (node.launch(mpi, 2, "taskset", "-c", cpu, build.probe(mpi), "init", "work").ok().reports
                     for _ in range(2))
    assert first[0]["job"] == first[1]["job"] != second[0]["job"]
    assert first[1].items() >= {
        "event": "start", "version": node.command("--version").out.split()[1], "user": getpass.getuser(),
        "program": "probe", "world_size": 2, "node_gpus": 4, "context_ready": True, "affinity": str(cpu),
        "cpus": None, "mps": "off", "codes": []}.items()
    assert datetime.datetime.strptime(first[0]["time"], "%Y-%m-%dT%H:%M:%SZ").year >= 2026


def test_a_context_that_could_not_be_made_shows(node, build, mpi):
    reports = node.launch(mpi, 2, build.probe(mpi), "init", SIM_FAIL="cuDevicePrimaryCtxRetain=2").ok().reports
    assert [(report["context_ready"], len(report["codes"]), len(report["warnings"])) for report in reports] == [
        (False, 1, 1)] * 2


@pytest.mark.parametrize("step", ["set=3 work", "create=3", "push=3", "retain=3"])
def test_a_rank_that_moves_writes_one_more_line(node, build, step):
    result = node.run(build.probe(), "work", *step.split() * 2, **as_rank(2), **settings(method="select"))
    assert [(line["event"], line["gpus"][0]["index"]) for line in result.ok().reports] == [("start", 2), ("moved", 3)]


def test_an_observed_mpi_rank_that_uses_no_gpu_reports_at_its_end(node, build, mpi):
    node.env.update(settings(enable="observe"))
    reports = node.launch(mpi, 2, build.probe(mpi), "init").ok().reports
    assert [(report["gpus"], report["node_gpus"]) for report in reports] == [([], 4)] * 2
    node.launch(mpi, 2, build.probe(mpi), "init", SIM_GPUS=0).silent()
    assert node.events("init") == []


@pytest.mark.parametrize("through", [[], [COMMAND, "run"]], ids=["library", "run"])
def test_observing_as_a_variable_holds_whatever_is_broken(node, build, through):
    node.configure("strict = yes\nmap = nonsense")
    node.run(*through, build.probe(), "work", **as_rank(1),
             **settings(enable="observe", report_file="/absent/report", polcy="x")).silent()
    assert node.gpus("work") == "0"


def test_a_jobs_name_cannot_lead_the_file_elsewhere(node, build):
    (node.directory / "spool").mkdir()
    node.run(build.probe(), "work", **as_rank(0), PBS_JOBID="../x", **settings(report_file="spool/%j.%u")).silent()
    assert [path.name for path in (node.directory / "spool").iterdir()] == [f"_._x.{getpass.getuser()}"]


@pytest.mark.parametrize("trap", ["symbolic link", "hard link", "file", "pipe"])
def test_in_a_spool_directory_nobody_can_make_us_write_elsewhere(node, build, trap):
    if os.geteuid():
        pytest.skip("only root can make another user's files")
    victim, planted = node.write("victim", "mine"), node.directory / "spool/0.json"
    planted.parent.mkdir()
    planted.parent.chmod(0o1733)
    {"symbolic link": lambda: planted.symlink_to(victim), "hard link": lambda: os.link(victim, planted),
     "file": lambda: planted.write_text("mine"), "pipe": lambda: os.mkfifo(planted)}[trap]()
    if trap != "hard link":
        os.lchown(planted, 65534, 65534)
    node.run(build.probe(), "work", **as_rank(0), **settings(report_file="spool/%r.json")).warned("cannot write")
    assert victim.read_text() == "mine" and (trap == "pipe" or planted.read_text() == "mine")


@pytest.mark.parametrize("index, job", [(0, "7"), (3, "7[3]")])
def test_each_element_of_an_lsf_array_is_a_job(node, build, index, job):
    assert node.run(build.probe(), "work", **as_rank(0), LSB_JOBID=7, LSB_JOBINDEX=index).reports[0]["job"] == job


def test_a_serial_programs_report_promises_no_mpi(node, build):
    assert "no MPI so far" in node.run(build.probe(), "work", **as_rank(0), **settings(report="text")).err


@pytest.mark.parametrize("report, start", [(None, '{"host":'), ("text", "gpuaffin"), ("off", "")])
def test_a_file_alone_turns_the_report_on_as_json(node, build, report, start):
    path = node.write("alone", "")
    node.run(build.probe(), "work", **as_rank(0), **settings(report=report, report_file=path)).silent()
    assert path.read_text()[:8] == start


@pytest.mark.parametrize("enable", ["yes", "observe"])
@pytest.mark.parametrize("runtime", ["static", "11.0", "13"])
@pytest.mark.parametrize("steps, gpus", [
    ("visit set=2 work", [2]), ("open set=2 work", [2]), ("open set=3 work", [3]), ("visit work", [3]),
    ("open set=0 work", [0]), ("set=2 work enable=1 enable=3", [2]), ("set=2 work visit", [2]),
    ("set=2 work open set=2 work", [2]), ("everywhere", [0, 1, 2, 3]), ("open everywhere", [0, 1, 2, 3]),
    ("set=1 work set=3 work", [1, 3])])
def test_a_ranks_gpu_is_where_it_worked_and_not_where_it_visited(node, build, enable, runtime, steps, gpus):
    result = node.run(build.probe(None, runtime), "check", *steps.split(), **as_rank(0, 1),
                      **settings(enable=enable, usage="yes")).ok()
    *_, last, end = [line for line in result.reports if "event" in line]
    assert [sorted(gpu["index"] for gpu in line["gpus"]) for line in (last, end)] == [gpus] * 2
    assert sorted(use["uuid"] for use in end["usage"]) == sorted(gpu["uuid"] for gpu in end["gpus"])


def test_a_gpu_on_which_a_rank_stayed_counts_though_it_went_on_through_all(node, build):
    steps = "set=0 set=1 work pause=5100 set=2 set=3 set=2 work".split()
    assert [gpu["index"] for gpu in node.run(build.probe(), *steps, **as_rank(0, 1)).reports[-1]["gpus"]] == [2, 1]


@pytest.mark.parametrize("runtime", ["static", "11.0", "13"])
@pytest.mark.parametrize("steps", ["set=1 work", "work set=1 work", "work enable=1 work set=1 work"])
def test_only_a_pick_that_a_mask_would_see_can_fold(node, build, runtime, steps):
    reports = node.run(build.probe(None, runtime), *steps.split(), **as_rank(0, 1)).ok().reports
    assert reports[-1]["can_fold"] == (runtime != "static")
