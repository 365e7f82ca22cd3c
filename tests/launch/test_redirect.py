"""A rank that asks for device 0 gets its own GPU, unless the program has an order of its own."""
import pytest
from harness import as_rank, only_system_mpich, runtime_flags, settings
from working_jobs import FORMS, SPREAD, Job

RUNTIMES = pytest.mark.parametrize("runtime", ["static", "11.0", "13"])


@pytest.fixture(autouse=True)
def select(node):
    node.env.update(settings(method="select"))


@pytest.fixture
def rank_2(node, build):
    """Runs the steps in rank 2 of 4, whose peers never start."""
    def run(steps, runtime="static", **variables):
        second = build.library("probe.c", "-DAS_LIBRARY", "-Wl,-Bsymbolic", *runtime_flags("static"))
        return node.run(build.probe(None, runtime), "check", *steps.split(), **as_rank(2), PROBE_SECOND=second,
                        **variables).warned(times=0)
    return run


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
def test_the_sign_outlasts_the_rank_that_showed_it(node, build, mpi):
    script = node.script("job", '[ $PMI_RANK = 1 ] || { "$1" set=3 work; touch ended; exit; }\n'
                                'until [ -e ended ]; do sleep 0.01; done; "$1" set=0 work')
    node.launch(mpi, 2, script, build.probe()).silent()
    assert node.gpus("work", mpi) == "3 0"


@only_system_mpich
@pytest.mark.parametrize("steps, kind", [("set=local set=0 work", None), ("set=0 work", "visits"), ("work", "visits")])
def test_asking_for_its_own_gpu_is_no_sign_and_nor_is_what_mpi_does(node, build, mpi, steps, kind):
    Job(f"init check {steps}", "").launch(node, build, mpi, "preload", SIM_MPI=kind).silent()
    assert node.gpus("work", mpi) == SPREAD


@RUNTIMES
def test_device_0_is_the_ranks_gpu_throughout(node, rank_2, runtime):
    result = rank_2("set=0 flags pool=0 prefetch=0 copy=0 address=0 pointer device reset set=0 work thread device work",
                    runtime)
    assert result.lines == ["address 0000:3A:00.0", "pointer 0", "device 0", "device 0"]
    for kind in ("flags", "pool", "prefetch", "copy", "reset", "work"):
        assert (kind, node.gpus(kind)) == (kind, "2")
    assert node.gpus("context") == "2+2"


@pytest.mark.parametrize("runtime, uuid", [("static", "00"), ("13", "02")])
def test_only_a_static_runtime_keeps_the_properties_of_the_real_device_0(rank_2, runtime, uuid):
    assert rank_2("set=0 uuid=0", runtime).lines == [f"uuid {uuid}"]


@RUNTIMES
def test_the_program_hears_the_number_that_it_last_set(node, rank_2, runtime):
    result = rank_2("device set=0 device set=2 device set=0 device set=3 device work set=0 work", runtime)
    assert (result.lines, node.gpus("work")) == ([f"device {number}" for number in (2, 0, 2, 0, 3)], "3+2")


def test_another_runtime_hears_true_numbers_until_it_asks_too(node, rank_2):
    result = rank_2("set=0 second=device second=address=0 second=work second=set=current device second=set=0 "
                    "second=device second=work")
    assert result.lines == ["device 2", "address 0000:1A:00.0", "device 0", "device 0"]
    node.expect("2", before_mpi=False)


@RUNTIMES
@pytest.mark.parametrize("steps, gpu", [("", "2"), ("set=2", "0")], ids=["never-picks", "picks"])
def test_memory_for_device_0_goes_to_the_gpu_of_a_rank_that_never_picks(node, rank_2, runtime, steps, gpu):
    rank_2(f"{steps} work prefetch=0 pool=0", runtime)
    assert (node.gpus("prefetch"), node.gpus("pool"), node.gpus("context")) == (gpu, gpu, "2")


def test_a_rank_that_only_names_0_as_a_peer_keeps_its_number_and_its_job(node, rank_2):
    assert rank_2("set=2 enable=0 copy=0 device").lines == ["device 2"]
    node.expect("2", before_mpi=False)


@only_system_mpich
@pytest.mark.parametrize("steps, gpus", [("set=0 barrier set=3 barrier", SPREAD), ("set=reversed barrier", "0 0 0 0")],
                         ids=["redirected", "stands"])
def test_a_child_has_its_ranks_verdict(node, build, mpi, steps, gpus):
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
    text = node.run(build.probe(), "set=0", **as_rank(1), **settings(report="text"))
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
