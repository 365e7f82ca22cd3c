"""Children, wrappers, nested launchers and spawned jobs: the right GPU, and one report a rank."""
import json
import os
import signal

import pytest
from harness import (COMMAND, LIBRARY, OWN_NAMESPACE, TIMEOUT, as_rank, only_for, only_system_mpich, processes,
                     settings)


@pytest.fixture(autouse=True)
def report(node):
    node.env.update(settings(report="json"))


@pytest.mark.parametrize("method", ["mask", "select"])
@pytest.mark.parametrize("child", ["{}", "env -u MPI_LOCALRANKID -u OMPI_COMM_WORLD_NODE_RANK "
                                         "-u OMPI_COMM_WORLD_LOCAL_RANK {}"], ids=["plain", "bare"])
def test_a_ranks_child_keeps_its_gpu_and_does_not_report(node, build, mpi, method, child):
    command = "system=SIM_TAG=child " + child.format(f"{build.probe()} work")
    result = node.launch(mpi, 3, build.probe(mpi), "init", command, **settings(method=method)).ok()
    assert node.gpus("work", mpi, "child") == "0 1 2"
    assert len(result.reports) == 3


def test_a_child_that_is_given_its_own_list_is_left_alone(node, build):
    node.run(build.probe(), "count", f"system=CUDA_VISIBLE_DEVICES=3,0 {build.probe()} work",
             **as_rank(1)).ok()
    assert node.gpus("work") == "3"


@pytest.mark.parametrize("inherited", [None, "3,2,1"])
def test_a_launcher_inside_a_rank_hands_out_the_original_set(node, build, mpi, inherited):
    if mpi.is_open_mpi:  # which refuses to run inside itself while it finds these
        clean = "for v in $(env | grep -oE '^(OMPI|PMIX|PRTE)_[A-Za-z0-9_]*'); do unset $v; done\n"
        clean += "".join(f"export {name}={value}\n" for name, value in mpi.env.items())
    else:
        clean = ""
    inner = node.script("inner", f'{clean}SIM_TAG=inner "{mpi.mpirun}" -n 3 "{build.probe()}" work')
    outer = node.script("outer", f'[ "${mpi.rank_variable}" = 1 ] && set -- "system={inner}"\n'
                                 f'exec "{build.probe()}" count "$@"')
    result = node.launch(mpi, 3, outer, CUDA_VISIBLE_DEVICES=inherited).ok()
    assert node.gpus("work", mpi, "inner") == ("3 2 1" if inherited else "0 1 2")
    assert len(result.reports) == 6


@pytest.mark.parametrize("outer", [
    {"OMPI_COMM_WORLD_LOCAL_RANK": 3, "OMPI_COMM_WORLD_NODE_RANK": 3},
    {"MPI_LOCALRANKID": 3, "MPI_LOCALNRANKS": 4},
    {"LOCAL_RANK": 3, "TORCHELASTIC_RUN_ID": "x"},
    {"SLURM_LOCALID": 0, "SLURM_STEP_ID": 0},
    {"FLUX_TASK_LOCAL_ID": 3},
], ids=lambda outer: next(iter(outer)))
def test_the_innermost_launcher_gives_the_numbers(node, build, mpi, outer):
    result = node.launch(mpi, 3, build.probe(), "work", **outer).ok()
    assert node.gpus("work", mpi) == "0 1 2"
    assert [report["launcher"] for report in result.reports] == [mpi.launcher] * 3


def test_an_unnamed_inner_launcher_is_found_by_its_environment(node, build):
    inner = node.script("starter", f'FLUX_TASK_LOCAL_ID=2 "{build.probe()}" work\ntrue')
    assert node.run(inner, **as_rank(1)).ok().reports[0]["launcher"] == "flux"
    assert node.gpus("work") == "2"


def test_a_marker_from_another_host_or_a_damaged_one_restores_nothing(node, build):
    marker = node.run(build.probe(), "count", "env=GPUAFFINITY_STATE", **as_rank(1)).lines[1]
    fields = marker.split("=", 1)[1].split(":")
    for value in (["host=elsewhere", *fields[1:]], fields[:5], ["junk"]):
        node.run(build.probe(), "work", CUDA_VISIBLE_DEVICES=1, GPUAFFINITY_STATE=":".join(value),
                 **as_rank(2)).ok()
    assert node.gpus("work") == "1 1 1"


# Debian's MPICH 4.0 cannot spawn, with or without the library.
@only_for(lambda mpi: mpi.is_open_mpi or mpi.prefix)
def test_spawned_ranks_get_the_gpus_that_their_parents_left(node, build, mpi):
    result = node.launch(mpi, 2, build.probe(mpi), "init", "work", "spawn=2", SIM_MPI="asks").ok()
    assert sorted(node.gpus("work").split()) == sorted(node.gpus("mpi").split()) == list("0123")
    assert len(result.reports) == 4


@pytest.mark.parametrize("wrapper", ['exec "$@"', '"$@"; true'])
def test_a_rule_for_the_real_program_works_behind_a_wrapper_script(node, build, mpi, wrapper):
    node.configure("[program probe]\nmethod = select\nmap = 3,2")
    result = node.launch(mpi, 2, COMMAND, "run", node.script("wrapper", wrapper), build.probe(mpi),
                         "init", "insist=4", "work", LD_PRELOAD=None).ok()
    node.expect("3 2", mpi)
    assert result.lines == []
    assert [(report["method"], report["gpus"][0]["index"]) for report in result.reports] == [
        ("select", 3), ("select", 2)]


@pytest.mark.parametrize("section", ["method = select", "map = 3", "enable = no"])
def test_what_run_has_hidden_stays_hidden(node, build, section):
    node.configure(f"method = mask\n[program probe]\n{section}")
    result = node.command("run", node.script("wrapper", '"$@"'), build.probe(), "count", "work", **as_rank(1))
    assert (result.lines, node.gpus("work")) == (["count 1"], "1")


def test_a_rule_that_disables_gives_the_set_back_after_run(node, build):
    node.configure("[program probe]\nenable = no")
    result = node.command("run", node.script("wrapper", '"$@"'), build.probe(), "count", **as_rank(1))
    assert result.lines == ["count 4"]


@pytest.mark.parametrize("command", [
    ["true"], ["sh", "-c", "true"], ["env", "{}", "work"], ["sh", "-c", "{0} work; {0} work"],
    [COMMAND, "run", "{}", "work"], [COMMAND, "run", "true"],
], ids=lambda command: " ".join(map(str, command))[-30:])
def test_run_reports_once_whether_or_not_the_library_gets_to_act(node, build, command):
    argv = [str(word).format(build.probe()) for word in command]
    reports = node.command("run", *argv, **as_rank(2)).ok().reports
    assert [report["gpus"][0]["index"] for report in reports] == [2]


def test_only_one_program_takes_the_report_over_however_slow_its_holder_is(node, build):
    rank = node.start(COMMAND, "run", "sh", "-c", 'echo holding; read _; "$0" work; "$0" work', build.probe(),
                      **as_rank(2))
    assert rank.stdout.readline() == "holding\n"
    reporter, = processes(node, "helper hold")
    os.kill(reporter, signal.SIGSTOP)
    print(file=rank.stdin, flush=True)
    rank.wait(TIMEOUT)
    os.kill(reporter, signal.SIGCONT)
    assert [json.loads(line)["gpus"][0]["index"] for line in rank.stderr] == [2]
    assert node.gpus("work") == "2 2"


def test_run_on_top_of_a_preload(node, build, mpi):
    node.use(mpi)
    result = node.run(COMMAND, "run", mpi.mpirun, "-n", 4, COMMAND, "run", build.probe(mpi), "init",
                      "work", "env=LD_PRELOAD").ok()
    node.expect("0 1 2 3", mpi)
    assert (len(result.reports), result.lines) == (4, [f"LD_PRELOAD={LIBRARY}"] * 4)


def test_after_run_a_warning_is_not_repeated_and_a_new_one_is_not_lost(node, build):
    node.command("run", build.probe(), "work", **as_rank(0), GPUAFFINITY_POLCY="x").warned("POLCY")
    node.command("run", "env", "GPUAFFINITY_MAPP=1", build.probe(), "work", **as_rank(0)).warned("MAPP")


@only_system_mpich
def test_an_order_of_its_own_is_seen_across_pid_namespaces(node, build, mpi):
    node.launch(mpi, 4, *OWN_NAMESPACE, build.probe(mpi), "init", "set=reversed", "work").warned(times=0)
    assert sorted((event["PMI_RANK"], event["gpu"]) for event in node.events("work")) == list(zip("0123", "3210"))
