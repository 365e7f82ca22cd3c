"""A job that worked still works, and its report says what happened."""
import json
from dataclasses import replace

import pytest
from harness import only_system_mpich, settings
from working_jobs import FORMS, JOBS

EACH_JOB = pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)


def in_turn(choices, job):
    """Where a job's habit has no bearing on the choice, the jobs share the choices out."""
    return choices[list(JOBS.values()).index(job) % len(choices)]


@EACH_JOB
def test_it_is_placed_well(node, build, mpi, job):
    is_quickest = only_system_mpich.applies(mpi)
    if is_quickest:
        job.launch(node, build, mpi, None).silent()
        assert node.gpus("work", mpi) == job.without
    for form in FORMS if is_quickest else [in_turn(FORMS, job)]:
        result = job.launch(node, build, mpi, form)
        assert (form, result.status, result.out + result.err, node.gpus("work", mpi)) == (form, 0, "", job.right)


def reported(node):
    """Each process's lines, which are then forgotten."""
    path, lines = node.directory / "report.json", {}
    for report in map(json.loads, path.read_text().splitlines() if path.exists() else []):
        lines.setdefault(report["pid"], []).append(report)
    path.unlink(missing_ok=True)
    return lines


@only_system_mpich  # the quickest to start, and the outcome does not depend on the MPI
@EACH_JOB
def test_each_ranks_last_line_agrees_with_the_nodes_record(node, build, mpi, job):
    node.env.update(settings(report="json", report_file="report.json"), SIM_MPI="asks")
    contexts = in_turn([["early", "early", "lazy"], ["early", "lazy", "early"], ["lazy", "early", "early"]], job)
    job = replace(job, steps=job.steps.replace("check ", ""))  # a refused rank goes on, and so do its peers
    for way, context in zip([settings(method="mask"), settings(method="select"), settings(enable="observe")], contexts):
        job.launch(node, build, mpi, "preload", **way, **settings(context=context, strict="no")).ok()
        lines, worked = reported(node), {}
        for event in node.events("work"):
            worked.setdefault(event["pid"], set()).add(int(event["gpu"]))
        assert worked
        assert {pid: {gpu["index"] for gpu in lines[pid][-1]["gpus"]} for pid in worked} == worked, (way, context)
        for event in node.events("mpi"):
            assert lines[event["pid"]][-1]["context_ready"] == bool(event["gpu"]), (way, context)
        for own in lines.values():
            assert [line["event"] == "start" for line in own] == [True] + [False] * (len(own) - 1)
            assert len(own) == 1 or own[-1]["redirected"] or own[0]["gpus"] != own[-1]["gpus"]


@only_system_mpich  # the quickest to start, and the outcome does not depend on the MPI
@EACH_JOB
def test_observing_changes_nothing(node, build, mpi, job):
    show = node.script("show", "env | grep -E '^(CUDA|UCX|OMP_|GPUAFFINITY_STATE)' | sort | xargs")
    form, job = in_turn(FORMS, job), replace(job, steps=f"{job.steps} threads memory system={show}")
    node.env.update(settings(enable="observe", report="json", report_file="report.json", cpus="near", mps="always"))

    def outcome(form):
        result = job.launch(node, build, mpi, form)
        record = [(kind, event[mpi.rank_variable], event["gpu"], event.get("CUDA_VISIBLE_DEVICES"))
                  for kind in ("init", "context", "mpi", "work", "daemon") for event in node.events(kind)]
        return result.status, sorted(result.lines), result.err, sorted(record, key=str)

    assert outcome(None) == outcome(form)
    assert len(reported(node)) == job.ranks
