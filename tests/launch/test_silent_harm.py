"""Harm that a job would not notice is one warning on a node; children stay children; observing stops nothing."""
import pytest
from harness import COMMAND, as_rank, only_for, only_system_mpich, settings
from working_jobs import FORMS, SPREAD, Job


@pytest.mark.parametrize("steps, variables, words", [
    ("init work barrier", {"SIM_GPUS": 1, "SIM_EXCLUSIVE": 0}, "exclusive mode"),
    ("init work barrier", {"SIM_GPUS": 1, "SIM_EXCLUSIVE": 0, **settings(context="lazy")}, "exclusive mode"),
], ids=["exclusive", "exclusive-lazy"])
def test_it_is_one_warning_and_stops_nothing_under_strict(node, build, mpi, steps, variables, words):
    node.launch(mpi, 4, build.probe(mpi), *steps.split(), **variables, **settings(strict="yes")).warned(words)


@pytest.mark.parametrize("steps, variables", [
    ("set=0 work", settings(method="select", context="lazy")),
    ("set=reversed work init", settings(method="select")),
    ("work set=0 work", settings(method="select")), ("init peer work", settings(gpus_per_rank=2)),
], ids=["lazy", "own-order", "visits-0", "own-pair"])
def test_what_does_no_harm_is_silent(node, build, mpi, steps, variables):
    node.launch(mpi, 4, build.probe(mpi), *steps.split(), **variables).silent()


def worker(build, environment):
    return f"__import__('subprocess').run(['{build.probe()}', 'work', 'count'], env={environment})"


@only_system_mpich
@pytest.mark.parametrize("form", FORMS)
def test_a_list_that_a_rank_gives_its_child_holds_whole(node, build, mpi, form):
    job = Job("init child", "", name="python3", ranks=2, python={"child": worker(
        build, "dict(os.environ, CUDA_VISIBLE_DEVICES='2,3')")})
    result = job.launch(node, build, mpi, form, **settings(report="json")).warned(times=0)
    assert (node.gpus("work"), result.lines, len(result.reports)) == ("2 2", ["count 2"] * 2, 2)


@only_system_mpich
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("method", ["mask", "select"])
def test_a_child_with_an_old_copy_of_the_environment_keeps_its_ranks_gpu(node, build, mpi, form, method):
    job = Job("init work child barrier", "", name="python3", python={"child": worker(
        build, "dict(os.environ, SIM_TAG='child')")})
    result = job.launch(node, build, mpi, form, **settings(report="json", policy="first-free", method=method))
    ranks = [str(report["gpus"][0]["index"]) for report in result.warned(times=0).reports]
    assert node.gpus("work", mpi, "child").split() == ranks and sorted(ranks) == SPREAD.split()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("config", ["enable = observe\npolcy = block", "map = x\n[program probe]\nenable = observe"],
                         ids=["top", "section"])
def test_observing_in_a_file_holds_whatever_is_broken(node, build, mpi, form, config):
    node.configure(config)
    Job("init work", "", wrapper='exec "$@"').launch(node, build, mpi, form).silent()
    assert node.gpus("work") == "0 0 0 0"


def test_a_mistake_still_stops_the_programs_that_are_not_observed(node, build):
    node.configure("[program other]\nenable = observe")
    node.run(COMMAND, "run", "--map", "x", build.probe(), "work", **as_rank(0)).stopped("--map")


# Debian's MPICH 4.0 cannot spawn, with or without the library.
@only_for(lambda mpi: mpi.is_open_mpi or mpi.prefix)
def test_spawned_workers_that_are_told_their_device_have_one_context_each(node, build, mpi):
    node.launch(mpi, 1, build.probe(mpi, "static"), "init", "spawn=3", PROBE_WORKER_STEP="set=1",
                **settings(method="select")).silent()
    assert sorted(node.gpus("context").split()) == ["0", "1", "1", "1"]
