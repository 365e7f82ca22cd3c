"""A rank that asks for device 0 gets its own GPU, unless the program has an order of its own."""
import pytest
from harness import as_rank, only_system_mpich, settings
from working_jobs import FORMS, SPREAD, Job


@pytest.fixture(autouse=True)
def select(node):
    node.env.update(settings(method="select"))


@pytest.mark.parametrize("form", FORMS)
def test_each_way_to_start(node, build, mpi, form):
    Job("init check set=0 same=0 work", "").launch(node, build, mpi, form).silent()
    node.expect(SPREAD, mpi)


@only_system_mpich
@pytest.mark.parametrize("job", [
    Job("set=0 init check work", ""), Job("init check retain=0", ""), Job("init check push=0", ""),
    Job("create=0 init check", ""), Job("init check offload=0", ""), Job("init check set=0 work", "", name="python3"),
    Job("init check set=0 reset thread work set=0 work", "", runtime="11.0"),
    Job("init check look_up_set=0 work", "", runtime="13"),
], ids=lambda job: f"{job.name} {job.steps}")
def test_each_way_to_ask_leaves_one_context_and_none_on_device_0(node, build, mpi, job):
    job.launch(node, build, mpi, "preload").silent()
    assert node.gpus("work", mpi) == node.contexts_left(mpi) == SPREAD
    assert all(event["gpu"] == event["PMI_RANK"] for event in node.events("context"))


@only_system_mpich
@pytest.mark.parametrize("steps, ranks, gpus", [
    ("set=reversed work", 4, "3 2 1 0"), ("set=blocks work", 8, "0 0 1 1 2 2 3 3"),
    ("leader set=local-1 work", 5, "0 1 2 3"), ("visit set=blocks work", 2, "0 2"),
    ("everywhere", 2, "0+1+2+3 0+1+2+3"), ("share", 2, "0+2 1+3"), ("offload=reversed", 4, "3 2 1 0"),
    ("set=local enable=next work", 4, SPREAD),
])
def test_an_order_of_its_own_stands(node, build, mpi, steps, ranks, gpus):
    Job(f"init check {steps}", "", ranks=ranks).launch(node, build, mpi, "preload").silent()
    assert node.gpus("work", mpi) == gpus


@only_system_mpich
def test_the_marker_outlasts_the_rank_that_showed_it(node, build, mpi):
    script = node.script("job", '[ $PMI_RANK = 1 ] || { "$1" set=3 work; touch ended; exit; }\n'
                                'until [ -e ended ]; do sleep 0.01; done; "$1" set=0 work')
    node.launch(mpi, 2, script, build.probe()).silent()
    assert node.gpus("work", mpi) == "3 0"


@only_system_mpich
@pytest.mark.parametrize("steps, kind", [("set=0 work", "visits"), ("work", "visits")])
def test_what_mpi_does_is_no_pick(node, build, mpi, steps, kind):
    Job(f"init check {steps}", "").launch(node, build, mpi, "preload", SIM_MPI=kind).silent()
    assert node.gpus("work", mpi) == SPREAD


@only_system_mpich
@pytest.mark.parametrize("steps, gpus", [("set=0 barrier set=3 barrier", SPREAD), ("set=reversed barrier", "0 0 0 0")],
                         ids=["redirected", "stands"])
def test_a_child_has_its_ranks_numbering(node, build, mpi, steps, gpus):
    child = f"system=SIM_TAG=child env -u MPI_LOCALRANKID {build.probe()} set=0 work"
    node.launch(mpi, 4, build.probe(mpi), "init", *steps.split(), "set=0", child).silent()
    assert node.gpus("work", mpi, "child") == gpus


@only_system_mpich
def test_under_mps(node, build, mpi, with_mps_control):
    Job("init check set=0 work", "", ranks=8).launch(node, build, mpi, "preload", **settings(mps="auto")).silent()
    assert node.gpus("work", mpi) == node.gpus("client", mpi) == f"{SPREAD} {SPREAD}"


@only_system_mpich
def test_the_report_says_so_once(node, build, mpi):
    result = node.launch(mpi, 2, build.probe(mpi), "init", "set=0", "work", "set=0", **settings(report="json"))
    assert [(line["rank"], line["event"], line["redirected"], line["gpus"][0]["index"]) for line in result.reports] == [
        (0, "start", False, 0), (1, "start", False, 1), (1, "redirected", True, 1)]
    text = node.run(build.probe(), "set=0", **as_rank(0), **settings(report="text"), SIM_PROHIBITED=0)
    assert len(text.messages) == 1 and "GPU 1" in text.err and "redirected from device 0" in text.err


@only_system_mpich
@pytest.mark.parametrize("kind", [None, "asks"])
@pytest.mark.parametrize("name", ["probe", "python3"])
@pytest.mark.parametrize("steps", ["work", "set=0 same=0 thread work", "retain=0"])
def test_a_list_that_comes_too_late_is_followed(node, build, mpi, steps, name, kind):
    job = Job(f"init check list=reversed {steps}", "", name=name, variables={"CUDA_VISIBLE_DEVICES": "1,0,3,2"})
    result = job.launch(node, build, mpi, "preload", SIM_MPI=kind).ok()
    assert node.gpus("work", mpi) == "3 2 1 0"
    assert ["MPI took a context" in line for line in result.messages] == [True] * bool(kind)
    assert kind or node.contexts_left(mpi) == "3 2 1 0"


@only_system_mpich
def test_a_late_list_with_no_gpu_leaves_the_program_none(node, build, mpi):
    assert node.launch(mpi, 1, build.probe(mpi), "init", "list=-1", "work").ok().lines == ["refused cudaMalloc 100"]


@only_system_mpich
def test_the_other_numbers_of_a_late_list_are_not_followed_and_the_job_is_told(node, build, mpi):
    node.launch(mpi, 2, build.probe(mpi), "init", "list=2,3", "set=1").warned("CUDA_VISIBLE_DEVICES", "context = lazy")


@only_system_mpich
@pytest.mark.parametrize("late", ["-1", "0"])
def test_a_list_that_mpi_itself_made_too_late_is_not_ours_to_warn_of(node, build, mpi, late):
    node.launch(mpi, 1, build.probe(mpi), "init", "check", f"list={late}", "work", SIM_MPI="starts",
                CUDA_VISIBLE_DEVICES="2").silent()
    assert node.gpus("work", mpi) == "2"
