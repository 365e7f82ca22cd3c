"""The table of calls that fold, against NVIDIA's headers and libraries; and refusals, where nothing folds."""
import re
import subprocess

import pytest
from harness import as_rank, settings, toolkit_files
from runtime_calls import FOLDED, FOLDED_IN_DRIVER, declared

RUNTIMES = toolkit_files("lib*/libcudart.so.1[23]") + toolkit_files("lib*/libcudart.so.11.0")


def exported(library):
    listing = subprocess.run(["nm", "-D", "--defined-only", library], capture_output=True, text=True).stdout
    return set(re.findall(r" T (cuda\w+)", listing))


def test_the_table_has_every_call_that_a_header_gives_a_device():
    headers = toolkit_files("include/cuda_runtime_api.h") or pytest.skip("no CUDA Toolkit has headers")
    for header in headers:
        major = int(re.search(r"#define CUDART_VERSION +(\d+)", header.read_text(errors="replace"))[1]) // 1000
        table = FOLDED[{11: "11.0"}.get(major, str(major))]
        calls = {name: letters for name, letters in declared(header).items() if letters != "-g"}  # only an answer
        assert len(calls) > 25
        assert {name: table.get(name) for name in calls} == calls, header


SAME_FOR_A_MODEL = re.compile(r"cuDevice(Get(Name|Properties|Texture.*|ExecAffinity.*|HostAtomic.*)?|"
                              r"TotalMem|Compute.*)"
                              r"|.*ArrayGetMemoryRequirements")
# The first have handlers of their own, or take only contexts that the caller has created. The others cannot change a
# node that allocates.
NEEDS_NO_LETTERS = re.compile(r"cuCtx(Destroy|Detach|PushCurrent|SetCurrent)|cuGraph(Exec)?Node[GS]etParams")


def test_the_drivers_table_has_every_call_that_a_header_gives_a_device_or_a_context():
    for header in toolkit_files("include/cuda.h") or pytest.skip("no CUDA Toolkit has headers"):
        calls = {name: letters for name, letters in declared(header).items()
                 if not SAME_FOR_A_MODEL.fullmatch(name) and not NEEDS_NO_LETTERS.fullmatch(name)}
        assert len(calls) > 50
        for name, letters in calls.items():
            assert letters in [FOLDED_IN_DRIVER.get(name + form) for form in ("", "_v2", "_v4")], (name, letters)


def test_the_table_has_each_form_of_those_calls_that_a_runtime_exports():
    """This also covers a runtime that comes without headers, as far as later ones kept its calls."""
    known = {re.sub(r"(_v2)?(_pt..)?$", "", name) for table in FOLDED.values() for name in table}
    for runtime in RUNTIMES or pytest.skip("no CUDA Toolkit has a shared runtime"):
        forms = {name for name in exported(runtime) if re.sub(r"(_v\d)?(_pt..)?$", "", name) in known}
        assert len(forms) > 25 and forms <= set(FOLDED[runtime.name.split(".so.")[1]]), runtime


@pytest.mark.parametrize("steps, variables, is_explained", [
    ("check set=local", {}, True),
    ("count exit=1", {}, True),
    ("set=local work", {}, False),
    ("set=local exit=0", {}, False),
    ("work exit=1", {}, False),
    ("retain=0 exit=1", {}, False),
    ("exit=1", {}, False),
    ("count exit=1", settings(method="select"), False),
    ("count exit=1", {"CUDA_VISIBLE_DEVICES": 2}, False),
    ("count exit=1", settings(enable="observe"), False),
], ids=str)
def test_only_a_masked_rank_that_fails_before_its_first_use_is_explained(node, build, steps, variables, is_explained):
    result = node.run(build.probe(None, "static"), *steps.split(), **as_rank(1),
                      **{**settings(method="mask"), **variables})
    assert ["'[program probe]' and 'method = select'" in line for line in result.messages] == [True] * is_explained


def test_an_mpi_program_with_no_launcher_sees_every_gpu(node, build, mpi):
    node.use(mpi)
    assert node.run(build.probe(mpi), "init", "count", "set=3", "work").warned(times=0).lines == ["count 4"]
    assert node.gpus("work") == "3"


def test_a_driver_that_fails_on_one_rank_alone_is_that_ranks_warning(node, build, mpi):
    faulty = node.script("faulty", f'[ ${mpi.rank_variable} = 1 ] && export SIM_FAIL=cuInit=999\nexec "$@"')
    node.launch(mpi, 3, faulty, build.probe(mpi), "init").warned("rank 1", "cuInit")
