"""Every cell of the table of methods in docs/choosing.md."""
import pytest
from harness import DRIVER_FILE, as_rank, runtime_flags, only_system_mpich, settings

SPREAD = "0 1 2 3"


@pytest.fixture(params=["static", "13"])
def runtime(request):
    return request.param


@pytest.fixture(params=[[], ["thread"]], ids=["main-thread", "new-thread"])
def launch(request, node, build, mpi, runtime):
    def run(method, *steps):
        return node.launch(mpi, 4, build.probe(mpi, runtime), "init_thread", *request.param, *steps,
                           "work", **settings(method=method))
    return run


def test_without_the_library_all_ranks_share_gpu_0_and_mpi_has_no_context(node, build, mpi):
    node.launch(mpi, 4, build.probe(mpi), "init", "work", LD_PRELOAD=None).silent()
    assert node.gpus("work") == "0 0 0 0"
    assert node.gpus("mpi") == "none none none none"


@only_system_mpich
@pytest.mark.parametrize("method", ["mask", "select"])
@pytest.mark.parametrize("steps", [[], ["set=local%count"], ["set=0"]], ids=["never-picks", "picks-modulo", "picks-0"])
def test_programs_that_both_methods_suit(node, mpi, launch, method, steps):
    launch(method, *steps).silent()
    node.expect(SPREAD, mpi)


def test_picks_local_rank_under_mask_folds_only_in_the_shared_runtime(node, mpi, launch, runtime):
    result = launch("mask", "ask=local", "set=local").ok()
    assert result.lines.count("refused cudaSetDevice 101") == (3 if runtime == "static" else 0)
    assert runtime == "static" or result.silent()
    node.expect(SPREAD, mpi)


def test_insists_on_a_count_under_mask_and_is_refused(mpi, launch):
    assert launch("mask", "insist=4").ok().lines == ["refused count 1"] * 4


def test_picks_local_rank_and_insists_on_a_count_under_select(node, mpi, launch):
    launch("select", "insist=4", "set=local").silent()
    node.expect(SPREAD, mpi)


@pytest.mark.parametrize("version", ["11.0", "12", "13"])
def test_only_numbers_that_were_valid_fold(node, build, version):
    result = node.run(build.probe(None, version), "set=3", "set=4", "set=-1", "work", "count",
                      **as_rank(2), **settings(method="mask"))
    assert result.lines == ["refused cudaSetDevice 101"] * 2 + ["count 1"]
    assert node.gpus("work") == "2"


def test_numbers_fold_onto_a_group(node, build):
    node.run(build.probe(), "set=3", "work", "set=2", "work", **as_rank(0, 2),
             **settings(gpus_per_rank=2)).silent()
    assert node.gpus("work") == "1+0"


@pytest.mark.parametrize("steps", [[], ["work", "thread"]])
def test_cuda_get_device_under_select_names_the_ranks_gpu(node, build, runtime, steps):
    node.run(build.probe(None, runtime), *steps, "set=current", "work", **as_rank(2),
             **settings(method="select")).silent()
    node.expect("2", before_mpi=False)


def test_asking_for_the_device_makes_no_context_beside_the_one_picked(node, build):
    result = node.run(build.probe(), "ask=current", "set=1", "thread", "work", **as_rank(2),
                      **settings(method="select", report="json"))
    node.expect("1", before_mpi=False)
    assert [gpu["index"] for gpu in result.reports[0]["gpus"]] == [1]


@pytest.mark.parametrize("version", ["11.0", "13"])
def test_a_pick_before_mpi_gets_the_early_context_under_select(node, build, mpi, version):
    node.launch(mpi, 2, build.probe(mpi, version), "set=3", "init", "work",
                **settings(method="select")).silent()
    node.expect("3 3", mpi)


@pytest.mark.parametrize("method", ["mask", "select"])
def test_lazy_leaves_the_context_to_the_program(node, build, mpi, method):
    lazy = settings(method=method, context="lazy")
    node.launch(mpi, 4, build.probe(mpi), "init", **lazy).silent()
    assert node.gpus("context") == ""
    node.forget()
    node.launch(mpi, 4, build.probe(mpi), "init", "work", **lazy).silent()
    node.expect(SPREAD, mpi, before_mpi=False)
    assert node.gpus("mpi") == "none none none none"


def test_a_reset_under_select_comes_back_to_the_same_gpu(node, build):
    node.run(build.probe(), "work", "reset", "thread", "work", **as_rank(3),
             **settings(method="select")).silent()
    assert node.gpus("work") == "3"


def test_moving_within_the_ranks_own_group_is_silent(node, build, mpi):
    node.launch(mpi, 1, build.probe(mpi), "init", "set=1", "work",
                **settings(gpus_per_rank=2)).silent()
    assert node.gpus("work") == "1"


def test_select_does_not_get_between_a_driver_api_program_and_its_own_context(node, build):
    program = build.program("own_context.c", DRIVER_FILE, *runtime_flags("13"))
    node.env.update(as_rank(2), **settings(method="select"))
    assert node.run(program).ok().lines == [
        "at first: device -1, no context", "put down: device -1, no context",
        "new thread: device -1, no context"]
    assert node.run(program, "cuVDPAUGetDevice").ok().lines[0] == "at first: device 2, a context"


def test_a_context_that_is_only_pushed_does_not_move_new_threads(node, build):
    node.run(build.probe(), "work", "push=3", "thread", "work", **as_rank(2), **settings(method="select")).silent()
    assert [event["gpu"] for event in node.events("work")] == ["2", "3", "2"]
