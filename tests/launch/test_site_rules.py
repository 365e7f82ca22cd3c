"""A site and its users: what `run` means there, the site's mistakes, its report, and its off switch."""
import json

import pytest
from harness import as_rank, processes, prose, settings, wait_until
from working_jobs import FORMS, Job


@pytest.fixture
def job(node, build, mpi, site):
    def launch(form, **variables):
        return Job("init work", "", ranks=2).launch(node, build, mpi, form, "bin/gpuaffinity", **variables)
    return launch


@pytest.mark.parametrize("form", FORMS)
def test_run_places_ranks_where_the_site_only_observes(node, mpi, site, job, form):
    site("enable = observe")
    job(form).silent()
    assert node.gpus("work", mpi) == ("0 0" if form == "preload" else "0 1")
    node.configure("enable = observe")
    job(form).silent()
    assert node.gpus("work") == "0 0"


@pytest.mark.parametrize("form", FORMS)
def test_the_sites_no_holds_whatever_else_is_written_or_broken(node, site, job, form):
    site(f"enable = observe\nusage = yes\nreport-file = {node.directory}/spool\n[program probe]\nenable = yes")
    site("enable = no", "zz-off.conf")
    node.configure("polcy = block")
    job(form).silent()
    assert node.gpus("work") == "0 0" and not (node.directory / "spool").exists()


@pytest.mark.parametrize("form", FORMS)
def test_a_sites_mistake_is_one_warning_and_the_other_lines_hold(node, mpi, site, job, form):
    site("strict = yes\ncpu = near\nmap = 3,2\npolicy = blok\n[hots a]\nmap = 1")
    job(form).warned("gpuaffinity.conf:2", "skipped", "'cpus'")
    assert node.gpus("work", mpi) == "3 2"


@pytest.mark.parametrize("content", [b"cpu = near", "map = 1".encode("utf-16"), b"#" * (2 << 20)],
                         ids=["key", "utf-16", "huge"])
def test_doctor_calls_it_broken_and_plan_goes_on(node, site, content):
    site(content)
    doctor = node.run("bin/gpuaffinity", "doctor")
    assert doctor.status == 1 and "BROKEN config" in doctor.out
    node.run("bin/gpuaffinity", "plan", "-n", 2).warned("skipped")


def test_plan_follows_run_for_a_launchers_line(node, site):
    site("enable = observe")
    assert "left alone" in node.run("bin/gpuaffinity", "plan", "-n", 2, "true").ok().out
    assert "2 ranks on 4 GPUs" in node.run("bin/gpuaffinity", "plan", "mpirun", "-n", 2, "true").ok().out


def lines_of(node, name):
    wait_until(lambda: not processes(node))
    return (node.directory / name).read_text().splitlines()


@pytest.mark.parametrize("form", ["preload", "mpirun run"])
@pytest.mark.parametrize("keys, in_file, on_screen, events", [
    ({}, 0, 0, 1), ({"report": "off"}, 0, 0, 1), ({"report": "text"}, 0, 2, 1), ({"report_file": "own"}, 2, 0, 1),
    ({"usage": "yes"}, 0, 2, 2), ({"usage": "yes", "report": "text", "report_file": "own"}, 4, 0, 2)], ids=str)
def test_the_site_gets_its_json_and_the_user_what_was_asked(node, site, job, form, keys, in_file, on_screen, events):
    site(f"enable = observe\nreport = json\nreport-file = {node.directory}/spool")
    node.write("own", "")
    result = job(form, **settings(**keys)).warned(times=0)
    assert len([json.loads(line) for line in lines_of(node, "spool")]) == 2 * events
    assert (len(lines_of(node, "own")), len([line for line in result.messages if " rank " in line])) == (
        in_file, on_screen)


def test_the_site_gets_the_report_of_a_program_that_only_run_saw(node, site):
    site(f"report-file = {node.directory}/spool")
    result = node.run("bin/gpuaffinity", "run", "--report", node.script("idle", "true"), MPI_LOCALRANKID=1).ok()
    assert [json.loads(line)["codes"] for line in lines_of(node, "spool")] == [["unconfirmed"]]
    assert len(result.messages) == 1


def test_a_spool_that_is_gone_troubles_no_job_and_doctor_finds_it(node, site, job):
    site(f"strict = yes\nusage = yes\nreport-file = {node.directory}/gone/%j.json")
    job("preload").silent()
    assert "the site's reports are lost" in prose(node.run("bin/gpuaffinity", "doctor"))


def test_the_flags_that_a_sites_no_drops_are_named_in_one_line(node, build, site):
    site("enable = no")
    run = [node.directory / "bin/gpuaffinity", "run"]
    node.run(*run, "--max-per-gpu=1", "--usage", "sh", "-c", '"$0" work; "$0" work', build.probe()).warned(
        "--max-per-gpu, --usage are dropped", "gpuaffinity.conf:1")
    node.run(*run, "--mps", build.probe(), "work", **as_rank(1)).silent()
    node.run(*run, build.probe(), "work").silent()
