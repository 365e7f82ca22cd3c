"""A job that worked still works or is told the cure, and its report says what happened."""
import json
from dataclasses import replace

import pytest
from harness import only_system_mpich, settings
from working_jobs import FORMS, JOBS, SELECT

EACH_JOB = pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)


def test_the_default_is_right_for_19_of_the_20_codes():
    """The next test holds each job to its `told`."""
    codes = {code for job in JOBS.values() for code in job.codes}
    assert (len(codes), [code for job in JOBS.values() if job.told for code in job.codes]) == (20, ["TCLB"])


@EACH_JOB
def test_it_is_placed_well_or_told_the_cure(node, build, mpi, job):
    job.launch(node, build, mpi, None).silent()
    assert node.gpus("work", mpi) == job.without
    for form in FORMS:
        result = job.launch(node, build, mpi, form)
        if job.told:
            assert result.messages and all(job.told in line for line in result.messages), form + result.err
        else:
            assert (form, result.status, result.out + result.err, node.gpus("work", mpi)) == (form, 0, "", job.right)


@only_system_mpich  # the quickest to start, and the outcome does not depend on the MPI
@pytest.mark.parametrize("name", [name for name, job in JOBS.items() if job.told == SELECT])
def test_pasting_the_cure_of_a_refusal_works(node, build, mpi, name):
    message = JOBS[name].launch(node, build, mpi, "preload").messages[0]
    node.write(".config/gpuaffinity.conf", "\n".join(message.split("'")[1::2]))
    JOBS[name].launch(node, build, mpi, "preload").silent()
    assert node.gpus("work", mpi) == JOBS[name].right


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
    job = replace(job, steps=job.steps.replace("check ", ""))  # a refused rank goes on, and so do its peers
    for way in (settings(method="mask"), settings(method="select"), settings(enable="observe")):
        for context in ("early", "lazy"):
            job.launch(node, build, mpi, "preload", **way, **settings(context=context, strict="no")).ok()
            lines, worked = reported(node), {}
            for event in node.events("work"):
                worked.setdefault(event["pid"], set()).add(int(event["gpu"]))
            assert worked
            assert {pid: {gpu["index"] for gpu in lines[pid][-1]["gpus"]} for pid in worked} == worked, (way, context)
            for event in node.events("mpi"):
                assert lines[event["pid"]][-1]["context_ready"] == bool(event["gpu"]), (way, context)
            for own in lines.values():
                assert [line["event"] for line in own] == ["start"] + ["moved"] * (len(own) - 1)
                assert len(own) == 1 or own[0]["gpus"] != own[-1]["gpus"]


@only_system_mpich  # the quickest to start, and the outcome does not depend on the MPI
@EACH_JOB
def test_observing_changes_nothing(node, build, mpi, job):
    show = node.script("show", "env | grep -E '^(CUDA|UCX|OMP_|ACC_|GPUAFFINITY_STATE)' | sort | xargs")
    job = replace(job, steps=f"{job.steps} threads memory system={show}")
    node.env.update(settings(enable="observe", report="json", report_file="report.json", cpus="near", mps="always"))

    def outcome(form):
        result = job.launch(node, build, mpi, form)
        record = [(kind, event[mpi.rank_variable], event["gpu"], event.get("CUDA_VISIBLE_DEVICES"))
                  for kind in ("init", "context", "mpi", "work", "daemon") for event in node.events(kind)]
        return result.status, sorted(result.lines), result.err, sorted(record, key=str)

    expected = outcome(None)
    for form in FORMS:
        assert outcome(form) == expected, form
        assert len(reported(node)) == job.ranks
