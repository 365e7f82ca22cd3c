"""The two guesses from a script's text: they show, and where they are wrong the job is told a cure that works."""
import sys

import pytest
from cures import blocks_of, paste
from harness import as_rank, only_system_mpich, settings
from working_jobs import LOCAL, SPREAD, Job

WHOLE = {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}
DEAD = '[ -z "$NEVER" ] || export CUDA_VISIBLE_DEVICES=0\n"$@"'


def python(steps, **more):
    return Job(steps, "", name="python3", **more)


def told_and_cured(node, build, mpi, job, form, *words, **variables):
    result = job.launch(node, build, mpi, form, **variables)
    assert result.warnings and all(word in result.warnings[0] for word in words), result.err
    paste(node, result.warnings[0])
    job.launch(node, build, mpi, form, **variables).silent()
    assert node.gpus("work", mpi) == job.right
    return result


@only_system_mpich
@pytest.mark.parametrize("text", [
    '"""Run it as\n    CUDA_VISIBLE_DEVICES=0,1 mpirun -n 2 python app.py\n"""', "x = 1#CUDA_VISIBLE_DEVICES = 0",
    "usage = 'it\\'s CUDA_VISIBLE_DEVICES=0 app'", "'''\nos.environ[\"CUDA_VISIBLE_DEVICES\"] = '0'\n'''"],
    ids=["docstring", "comment", "string", "example"])
def test_text_in_a_string_or_comment_is_no_assignment(node, build, mpi, text):
    job = python("text init check work", python={"text": text})
    reports = job.launch(node, build, mpi, "preload", SIM_MPI="asks", **settings(report="json")).ok().reports
    assert (node.gpus("mpi", mpi), [report["codes"] for report in reports]) == (SPREAD, [[]] * 4)


@only_system_mpich
def test_an_assignment_still_to_come_keeps_the_context_from_mpi_and_shows(node, build, mpi):
    job = python("init check list=local set=0 work")
    result = job.launch(node, build, mpi, "preload", SIM_MPI="asks", **settings(report="json")).warned(times=0)
    assert node.gpus("work", mpi) == SPREAD and all("script-guess" in report["codes"] for report in result.reports)
    for command in (["plan", "-n", 4], ["doctor"]):
        assert "by its text, 'app.py' sets" in " ".join(node.command(*command, sys.executable, "app.py").out.split())


@only_system_mpich
@pytest.mark.parametrize("kind", ["asks", "starts"])
def test_one_that_never_runs_is_one_warning_even_under_strict(node, build, mpi, kind):
    result = told_and_cured(node, build, mpi, python("init check dead work"), "preload", "'context = always'",
                            SIM_MPI=kind, **settings(strict="yes"))
    assert result.warned(times=1) and node.gpus("mpi", mpi) == SPREAD


@only_system_mpich
def test_it_costs_nothing_where_mpi_never_asks_and_not_mps_either(node, build, mpi, with_mps_control):
    job = python("init check dead work")
    reports = job.launch(node, build, mpi, "preload", **settings(report="json", mps="always")).warned(times=0).reports
    assert [(report["codes"], report["mps"]) for report in reports] == [([], "started")] * 4


@only_system_mpich
def test_a_script_that_does_set_its_list_hears_that_it_loses_mps(node, build, mpi, with_mps_control):
    job = python("init check list=local set=0 work")
    job.launch(node, build, mpi, "preload", **settings(mps="always")).warned("without MPS", "sets CUDA_VISIBLE")
    assert (node.gpus("work", mpi), node.events("client")) == (SPREAD, [])


@only_system_mpich
def test_a_wrappers_guess_shows(node, build, mpi):
    job = Job("init work", "", wrapper=f'export CUDA_VISIBLE_DEVICES={LOCAL}\nexec "$@"')
    reports = job.launch(node, build, mpi, "mpirun run", **settings(report="json")).warned(times=0).reports
    assert [report["codes"] for report in reports] == [["script-guess"]] * 4
    for command in (["plan", "-n", 4], ["doctor"]):
        assert "by its text, 'bind.sh' sets" in " ".join(node.command(*command, "./bind.sh").out.split())


@only_system_mpich
def test_setdefault_finds_the_list_unset_behind_run(node, build, mpi):
    job = python("default check set=0 work",
                 python={"default": 'os.environ.setdefault("CUDA_VISIBLE_DEVICES", os.environ["PMI_RANK"])'})
    job.launch(node, build, mpi, "mpirun run").silent()
    assert node.gpus("work", mpi) == SPREAD


@only_system_mpich
@pytest.mark.parametrize("job", [
    python("init check set=0 work", wrapper='exec bash ./local.sh "$@"'),
    python("check set=0 work", wrapper='exec bash ./local.sh "$@"'),
    Job("init check work", "", variables=WHOLE, wrapper=(
        'all=$(echo $CUDA_VISIBLE_DEVICES)\n'
        f'CUDA_VISIBLE_DEVICES=$(echo $all, | cut -d, -f$(({LOCAL} + 1))) exec "$@"')),
    python("init check insist=4 set=local work", wrapper=DEAD),
    Job("init check set=local work", "", wrapper=DEAD),
], ids=["unseen", "unseen-no-mpi", "picks", "dead-python", "dead-static"])
def test_a_wrong_guess_of_a_wrapper_names_the_wrappers_section(node, build, mpi, job):
    told_and_cured(node, build, mpi, job, "mpirun run", "'[program bind.sh]'")


def test_a_wrapper_that_takes_the_gpu_away_on_purpose_is_no_mistake(node, build):
    node.command("run", "env", "CUDA_VISIBLE_DEVICES=-1", build.probe(), "count", **as_rank(1)).warned(times=0)


@only_system_mpich
def test_summary_has_the_same_cure_for_an_assignment_that_never_runs(node, build, mpi, with_summary):
    job = python("init check dead work")

    def findings():
        result = job.launch(node, build, mpi, "preload", SIM_MPI="asks", **settings(report="json")).ok()
        return blocks_of(node.summary(result.err).ok().out)

    assert "context = always" in paste(node, findings()["no-context"])
    assert findings() == {} and node.gpus("mpi", mpi) == SPREAD
