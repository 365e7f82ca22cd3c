"""When a context is made, and when one that nobody wanted is given up."""
import sys

import pytest
from harness import only_for, only_system_mpich, runtime_flags, settings
from working_jobs import FORMS, SPREAD, Job

NONE = "none none none none"
EXCLUSIVE = {"SIM_EXCLUSIVE": "0,1,2,3"}
ASK = "d = ctypes.CDLL('libcuda.so.1'); c = ctypes.c_void_p(); " \
    "assert d.cuInit(0) == d.cuCtxGetCurrent(ctypes.byref(c)) == d.cuMemAlloc_v2(ctypes.byref(c), 8) == 0"


def python(steps, **more):
    return Job(steps, "", name="python3", **more)


@pytest.mark.parametrize("job", [python("init check work"), Job("init check work", "", variables={"SIM_GPUS": 2})],
                         ids=["interpreter", "more-ranks-than-gpus"])
@pytest.mark.parametrize("kind, ready", [(None, None), ("asks", True), ("starts", True)])
def test_a_context_on_demand_is_there_if_mpi_asks(node, build, mpi, job, kind, ready):
    result = job.launch(node, build, mpi, "preload", SIM_MPI=kind, **settings(report="json"))
    gpus = "0 1 0 1" if job.variables else SPREAD
    assert [report["context_ready"] for report in result.warned(times=0).reports] == [ready] * 4
    assert (node.gpus("mpi", mpi), node.gpus("context", mpi), node.gpus("work", mpi)) == (
        gpus if ready else NONE, gpus, gpus)


@only_system_mpich
def test_a_job_that_never_uses_cuda_never_starts_the_driver(node, build, mpi):
    result = python("init").launch(node, build, mpi, "preload", **settings(report="json")).warned(times=0)
    assert (len(result.reports), node.events("init"), node.events("context")) == (4, [], [])


def plain_mpi_program(node, build, mpi, *flags):
    """It takes its argument for a library, in which it works on a GPU once MPI has started."""
    source = node.write("plain.c", "#include <dlfcn.h>\n#include <mpi.h>\nint main(int count, char **words) {"
                        'MPI_Init(0, 0); if (count > 1) '
                        '((void (*)(char *))dlsym(dlopen(words[1], RTLD_NOW), "take_step"))("work");'
                        "return MPI_Finalize(); }")
    return build.program(source, *flags, mpi=mpi)


@only_for(lambda mpi: not mpi.prefix)  # others may call CUDA themselves
def test_a_program_with_no_trace_of_cuda_gets_a_context_only_if_something_asks(node, build, mpi):
    program = plain_mpi_program(node, build, mpi)
    node.launch(mpi, 4, program).silent()
    assert node.events("init") == node.events("context") == []
    node.forget()
    node.launch(mpi, 4, program, build.probe_library()).silent()
    node.expect(SPREAD, mpi, before_mpi=False)


@only_system_mpich
@pytest.mark.parametrize("trace", ["static", "13", "in a library", "always"])
def test_any_trace_brings_it_early(node, build, mpi, trace):
    flags = [] if trace == "always" else runtime_flags(trace) if trace != "in a library" else [
        build.probe_library()]
    node.launch(mpi, 4, plain_mpi_program(node, build, mpi, "-Wl,--no-as-needed", *flags),
                **settings(context="always" if trace == "always" else None)).silent()
    assert node.gpus("context", mpi) == SPREAD


@only_system_mpich
@pytest.mark.parametrize("first, kind, is_told", [("", None, True), ("count", None, False), ("", "starts", False)])
def test_a_forked_child_is_told_once_if_only_our_context_keeps_it_from_cuda(node, build, mpi, first, kind, is_told):
    result = node.launch(mpi, 4, build.probe(mpi), "init", *first.split(), "fork_to=work", "fork_to=work", SIM_MPI=kind)
    result.warned("forked child", "context = lazy", times=is_told)
    assert result.out.count("refused cudaMalloc 3") == 8


@only_system_mpich
@pytest.mark.parametrize("name", ["probe", "python3"])
@pytest.mark.parametrize("variables", [{}, EXCLUSIVE, {**EXCLUSIVE, "SIM_MPI": "starts"}], ids=str)
def test_ranks_that_only_count_the_gpus_get_no_context(node, build, mpi, name, variables):
    Job("init check insist=4 first=4 work", "", name=name, ranks=8).launch(node, build, mpi, "preload",
                                                                           **variables).silent()
    node.expect(SPREAD, mpi, before_mpi=False)


@only_system_mpich
def test_in_exclusive_mode_an_order_of_its_own_meets_no_idle_context(node, build, mpi):
    Job("init check set=reversed work", "").launch(node, build, mpi, "preload", SIM_MPI="asks", **EXCLUSIVE).silent()
    node.expect("3 2 1 0", mpi, before_mpi=False)


@only_system_mpich
def test_under_mps_exclusive_mode_does_not_matter(node, build, mpi, with_mps_control):
    Job("init", "").launch(node, build, mpi, "preload", **EXCLUSIVE, **settings(mps="always")).silent()
    assert node.gpus("mpi", mpi) == SPREAD


@only_system_mpich
@pytest.mark.parametrize("variables", [{}, EXCLUSIVE], ids=str)
def test_always_makes_it_first(node, build, mpi, variables):
    python("init").launch(node, build, mpi, "preload", **variables, **settings(context="always")).silent()
    assert node.gpus("mpi", mpi) == SPREAD


@only_system_mpich
@pytest.mark.parametrize("steps", ["set=reversed work", "retain=reversed", "push=reversed", "create=reversed"])
@pytest.mark.parametrize("runtime", ["static", "11.0"])
def test_an_early_context_that_nobody_used_is_given_up(node, build, mpi, steps, runtime):
    Job(f"init check ask=current {steps}", "", runtime=runtime).launch(node, build, mpi, "preload").silent()
    assert (node.gpus("mpi", mpi), node.contexts_left(mpi)) == (SPREAD, "3 2 1 0")


@only_system_mpich
@pytest.mark.parametrize("steps, kind, is_told", [
    ("work set=reversed work", None, False), ("set=reversed work", "asks", True),
    ("set=reversed work set=local work", "asks", False), ("work set=reversed work", "asks", False)])
def test_one_that_was_used_stays_and_only_a_rank_that_never_works_there_is_told(node, build, mpi, steps, kind, is_told):
    result = Job(f"init check {steps}", "").launch(node, build, mpi, "preload", SIM_MPI=kind, **settings(
        report="json", strict="yes")).warned("MPI took a context", "context = lazy", times=is_told)
    assert node.contexts_left(mpi) == "0+3 1+2 2+1 3+0"
    assert result.reports[-1]["codes"] == ["moved" if is_told else "own-choice"]


@only_system_mpich
@pytest.mark.parametrize("form", FORMS)
def test_a_list_that_any_module_sets_after_mpi_wins(node, build, mpi, form):
    python("init check import set=0 work").launch(node, build, mpi, form, **settings(map="3,2,1,0")).silent()
    node.expect(SPREAD, mpi, before_mpi=False)


@only_system_mpich
def test_also_in_a_module_that_a_profiler_runs(node, build, mpi):
    python("init check list=local set=0 work").command(node, build, mpi)
    node.launch(mpi, 4, sys.executable, "-m", "cProfile", "-o", "/dev/null", "-m", "app").silent()
    node.expect(SPREAD, mpi, before_mpi=False)


@only_system_mpich
def test_a_script_that_sets_its_list_hears_that_it_loses_mps(node, build, mpi, with_mps_control):
    job = python("init check list=local set=0 work")
    job.launch(node, build, mpi, "preload", **settings(mps="always")).warned("without MPS", "sets CUDA_VISIBLE")
    assert (node.gpus("work", mpi), node.events("client")) == (SPREAD, [])


@only_system_mpich
@pytest.mark.parametrize("steps", ["list=local init check work", "count init"])
def test_a_list_or_a_driver_from_before_mpi_gets_its_context(node, build, mpi, steps):
    python(steps).launch(node, build, mpi, "preload", SIM_MPI="asks").warned(times=0)
    assert node.gpus("mpi", mpi) == SPREAD


@only_system_mpich
@pytest.mark.parametrize("method", ["auto", "mask"])
def test_a_driver_api_program_that_asks_for_the_current_context_gets_one(node, build, mpi, method):
    python("init ask", python={"ask": ASK}).launch(node, build, mpi, "preload", **settings(method=method)).silent()
    node.expect(SPREAD, mpi, before_mpi=False)


@only_system_mpich
def test_a_reset_takes_no_exclusive_gpu_from_a_rank_with_an_order_of_its_own(node, build, mpi):
    node.launch(mpi, 4, build.probe(mpi, "static"), "init", "reset", "barrier", "set=reversed", "work",
                SIM_EXCLUSIVE="0,1,2,3").silent()
    assert node.gpus("context", mpi) == "3 2 1 0"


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
