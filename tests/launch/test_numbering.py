"""Device 0 means one GPU in a whole process: for every runtime, driver call, thread and child."""
import pytest
from harness import as_rank, only_system_mpich, settings, shared_runtime

RUNTIMES = pytest.mark.parametrize("runtime", ["static", "11.0", "13"])
OWN_BUS, BUS_OF_0 = "bus 3a", "bus 1a"


@pytest.fixture
def redirected(node, build):
    """Runs the steps in a node's only rank, whose setting gives it device 2 and which so needs no proof."""
    def run(steps, runtime="static", name="probe", library="libother.so", **variables):
        result = node.run(
            build.probe(None, runtime, name=name), *steps.split(),
            **as_rank(0, 1, world_size=2), **settings(method="select", map=2), SIM_FAIL="nvmlInit_v2=12",
            PROBE_SECOND=build.probe_library(),
            PROBE_LIBRARY=build.probe_library(runtime, name=library), **variables)
        return result.warned(times=0).lines
    return run


@RUNTIMES
def test_device_0_is_the_ranks_gpu_throughout(node, redirected, runtime):
    lines = redirected("set=0 flags pool=0 prefetch=0 copy=0 address=0 pointer device reset set=0 work "
                       "thread device work", runtime)
    assert lines == ["address 0000:3A:00.0", "pointer 0", "device 0", "device 0"]
    for kind in ("flags", "pool", "prefetch", "copy", "reset", "work"):
        assert (kind, node.gpus(kind)) == (kind, "2")
    assert node.gpus("context") == "2+2"


@RUNTIMES
def test_the_driver_agrees_with_the_runtime(redirected, runtime):
    assert redirected("set=0 work driver_device active=0", runtime) == ["device 0", "active 1"]


def test_a_runtime_that_starts_later_hears_the_truth_only_as_it_starts(node, redirected):
    assert redirected("set=0 work second=bus=0 second=device second=pointer second=set=current device") == [
        OWN_BUS, "device 0", "pointer 0", "device 0"]
    node.expect("2", before_mpi=False)


@pytest.mark.parametrize("way", ["retain", "push", "create"])
def test_a_runtime_starts_after_the_driver_was_asked_for_0(node, redirected, way):
    assert redirected(f"{way}=0 work device") == ["device 0"]
    node.expect("2", before_mpi=False)


def test_gccs_offloading_shares_the_runtimes_context(node, redirected):
    assert redirected("set=0 second=offload=0") == []
    node.expect("2", before_mpi=False)


def test_structures_and_handles_are_translated_both_ways(node, redirected):
    assert redirected("set=0 structures") == ["structures 0 0 0"]
    assert node.gpus("place") == node.gpus("synchronize") == "2"


@RUNTIMES
def test_a_thread_hears_the_number_that_it_last_set(node, redirected, runtime):
    lines = redirected("device set=0 device set=2 device aside=set=0+device+access=0 device set=0 "
                       "aside=set=2+device device set=3 device work set=0 work", runtime)
    assert lines == [f"device {number}" for number in (2, 0, 2, 0, 2, 2, 0, 3)]
    assert (node.gpus("work"), node.gpus("access")) == ("3+2", "2")


def test_also_after_the_same_request_many_times(node, redirected):
    lines = redirected("set=0 set=0 set=0 work push=2 set=0 device pop set=2 set=2 set=2 "
                       "aside=set=2+set=2+set=0+device device set=0 set=0 library=set=0 set=0 work", "13",
                       library="libfabric.so.1")
    assert (lines, node.gpus("work")) == (["device 0", "device 0", "device 2"], "2")


def test_so_does_one_that_uses_the_driver(redirected):
    assert redirected("retain=0 driver_device retain=2 driver_device aside=retain=0+driver_device driver_device") == [
        f"device {number}" for number in (0, 2, 0, 2)]


def test_a_pop_brings_back_the_name_from_before_the_push(redirected):
    assert redirected("set=0 set=2 push=0 device create=2 device pop device pop device") == [
        f"device {number}" for number in (0, 2, 0, 2)]


@pytest.mark.parametrize("runtime, uuid", [("static", "00"), ("13", "02")])
def test_only_a_static_runtime_keeps_the_properties_of_the_real_device_0(redirected, runtime, uuid):
    assert redirected("set=0 uuid=0", runtime) == [f"uuid {uuid}"]


@RUNTIMES
def test_an_interpreter_is_on_device_0_until_it_names_another(node, redirected, runtime):
    lines = redirected("device pointer active=0 save set=0 pointer set=saved second=pointer", runtime, "python3")
    assert lines == ["device 0", "pointer 0", "active 1", "pointer 0", "pointer 0"]
    node.expect("2", before_mpi=False)


def test_so_is_a_program_with_libtorch_and_no_other(node, build, redirected):
    assert redirected("device pointer") == ["device 2", "pointer 2"]
    node.env["LD_PRELOAD"] = f"{node.env['LD_PRELOAD']}:{build.library('empty.c', name='libtorch_cuda.so')}"
    assert redirected("device pointer") == ["device 0", "pointer 0"]


@pytest.mark.parametrize("asks", ["bindings", "reset", "device"])
def test_an_interpreter_that_only_asks_has_not_worked(node, redirected, asks):
    redirected(f"{asks} set=1 work set=0 work", name="python3")
    assert (node.gpus("work"), node.gpus("context")) == ("1+0", "1+0")


@pytest.mark.parametrize("library", ["libmpich.so.12", "libuct_cuda.so.0", "libfabric.so.1", "libnccl.so.2",
                                     "libnvshmem_host.so.3", "mca_accelerator_cuda.so"])
@pytest.mark.parametrize("runtime", ["static", "13"])
def test_a_communication_library_hears_true_numbers(node, redirected, runtime, library):
    lines = redirected("set=0 library=device library=pointer library=bus=0 library=driver_device library=save "
                       "library=set=0 library=work library=set=saved device bus=0 work", runtime, library=library)
    assert lines == ["device 2", "pointer 2", BUS_OF_0, "device 2", "device 0", OWN_BUS]
    assert [event["gpu"] for event in node.events("work")] == ["2", "0", "2"]


def test_any_other_library_hears_the_programs(redirected):
    assert redirected("set=0 library=device library=bus=0", "13") == ["device 0", OWN_BUS]


def test_what_a_communication_library_sets_is_no_pick(node, redirected):
    assert redirected("library=set=1 set=0 work", "13", library="libmpich.so.12") == []
    assert node.gpus("work") == "2"


@only_system_mpich
@pytest.mark.parametrize("when", ["as MPI starts", "later"])
def test_an_interpreters_first_work_is_seen_though_mpi_has_readied_the_runtime(node, build, mpi, when):
    steps, variables = ([], {"SIM_MPI": shared_runtime()}) if when != "later" else (["library=set=current"], {})
    library = build.probe_library("13", name="libfabric.so.1")
    python = build.probe(mpi, name="python3")
    result = node.launch(mpi, 2, python, "init", *steps, "device", "work", "active=0", PROBE_LIBRARY=library,
                         **variables)
    assert sorted(result.warned(times=0).lines) == ["active 1"] * 2 + ["device 0"] * 2
    node.expect("0 1", mpi, before_mpi=False)


@RUNTIMES
@pytest.mark.parametrize("steps, gpu", [("", "2"), ("set=2", "0")], ids=["never-picks", "picks"])
def test_memory_for_device_0_goes_to_the_gpu_of_a_rank_that_never_picks(node, redirected, runtime, steps, gpu):
    assert redirected(f"{steps} work prefetch=0 pool=0", runtime) == []
    assert (node.gpus("prefetch"), node.gpus("pool"), node.gpus("context")) == (gpu, gpu, "2")


def test_a_rank_that_only_names_0_as_a_peer_keeps_its_number_and_reaches_the_real_one(node, redirected):
    assert redirected("set=2 enable=0 copy=0 device") == ["device 2"]
    assert (node.gpus("work"), node.gpus("peer")) == ("2", "0")


def test_each_name_of_the_gpu_can_be_opened_to_the_other_and_to_a_third(redirected):
    steps = "set=0 can=2 enable=2 enable=3 enable=0 set=2 can=0 enable=0 enable=3 set=3 enable=0 enable=2 enable=1 " \
        "enable=1 disable=0 disable=2 disable=1"
    assert redirected(steps) == redirected(steps, GPUAFFINITY_ENABLE="no") == [
        "can 1", "refused enable 217", "can 1", "refused enable 704"]


def test_a_child_has_the_numbering_of_its_rank(node, build, redirected):
    child = node.script("child", f"SIM_TAG=child {build.probe()} device set=1 set=0 work")
    assert redirected(f"set=0 system={child}") == ["device 0"]
    assert node.gpus("work", tag="child") == "2"
