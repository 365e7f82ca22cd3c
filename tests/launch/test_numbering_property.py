"""Random jobs with and without the library, and no setting. TEST_SEEDS is how many are tried."""
import os
from collections import Counter

import pytest
from harness import only_system_mpich
from random_jobs import GPUS, Rank, random_job


def run(node, build, mpi, job, **variables):
    """The result, and for each rank what it printed and the GPU of each allocation."""
    node.forget()
    program = build.probe(mpi, job.runtime, name="python3" if job.is_interpreter else "probe")
    second = build.probe_library()
    result = node.launch(mpi, job.ranks, "sh", "-c", 'exec "$@" > out.$PMI_RANK', "sh", program, *job.words(),
                         PROBE_SECOND=second, **{**job.variables, **variables}).ok()
    ranks = range(job.ranks)
    return (result, [(node.directory / f"out.{rank}").read_text().splitlines() for rank in ranks],
            [[int(event["gpu"]) for event in node.events("work") if event["PMI_RANK"] == str(rank)] for rank in ranks])


def check_answers(model, before, after):
    """Where a line differs, it is by the manual's rules. An early context may show as active."""
    assert len(before) == len(after) == len(model.answers), after
    for number, old, new in zip(model.answers, before, after):
        word = old.split()[0]
        assert new in [old, "active 1"] if word == "active" else new == f"{word} {number}", model.rank
        assert old in (new, f"{word} 0"), model.rank


def order_shows_late(job, models):
    """The first of the manual's two kinds: several ranks use device 0, before an order that keeps one of them there."""
    early = [model for model in models if model.worked_first or model.requests[:1] == [0]]
    is_used = any(model.worked_first for model in models) or len(early) > -(-job.ranks // GPUS)
    return bool(job.order) and is_used


def asks_for_0_after_work(job, model):
    """The second: a rank works without naming a device, and then asks for 0 while its peers pick."""
    return bool(job.order) and not job.is_interpreter and model.worked_first and model.requests[:1] == [0]


def has_two_homes(model, gpus):
    """A limit in the manual: a rank that was told its true number goes to and fro between that and a device 0 for which
    the proof came too late."""
    return model.has_handed_back and gpus[-1] == 0


@only_system_mpich  # the quickest to start
@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_SEEDS", 48))))
def test_a_random_job(node, build, mpi, record_property, seed):
    job = random_job(seed)
    print(job)
    models = [Rank(job, rank) for rank in range(job.ranks)]
    # All but one rank of a crowded job would be refused an exclusive GPU.
    shared = {} if job.order else {"SIM_EXCLUSIVE": None}
    _, heard_before, before = run(node, build, mpi, job, LD_PRELOAD=None, **shared)
    result, heard, after = run(node, build, mpi, job)
    print(before, after, result.err)
    exceptions = set()

    for rank, model in enumerate(models):
        check_answers(model, heard_before[rank], heard[rank])
        homes = {}
        for device, gpu in zip(model.allocations, after[rank], strict=True):
            homes.setdefault(device, set()).add(gpu)
        zero = homes.pop(0, set())
        assert all(gpus == {device} for device, gpus in homes.items()), (rank, homes)
        if len(zero) > 1:
            assert asks_for_0_after_work(job, model) and zero == {0, model.own}, (rank, zero)
            exceptions.add("asks-for-0-after-work")
        if job.order and zero - {0}:
            # A rank whose own GPU is 0 may have taken one that was left empty.
            assert order_shows_late(job, models) and (zero <= {0, model.own} or not model.own), (rank, zero)
        if job.order and after[rank][-1] != before[rank][-1]:
            assert order_shows_late(job, models) and job.order[rank] == 0, rank
            exceptions.add("order-shows-late")

    loads = sorted(Counter(gpus[-1] for gpus in after).values())
    if not job.order and loads != sorted(Counter(model.own for model in models).values()):
        assert any(has_two_homes(model, gpus) for model, gpus in zip(models, after))
        exceptions.add("two-homes")
    late = [line for line in result.messages if "picked its GPUs only after" in line]
    assert len(late) == ("order-shows-late" in exceptions)
    others = [line for line in result.messages if line not in late]
    assert all(job.variables["SIM_MPI"] and "MPI took a context" in line for line in others)
    record_property("outcome", "+".join(sorted(exceptions)) or ("right" if job.order else "spread"))
