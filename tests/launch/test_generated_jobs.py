"""Jobs made from all combinations of habits, with no setting. TEST_JOBS is how many are tried, or "all"."""
import itertools
import os
import random
from collections import Counter

import pytest
from harness import only_system_mpich
from working_jobs import FORMS, LOCAL, Job

# "{}" is how the kind of program takes a device and works there.
WITH_LISTS = {
    "never": "init check work", "0": "init check {}=0", "rank": "init check {}=local",
    "modulo": "init check {}=local%count", "list-before": "list=local init check {}=0",
    "list-after": "init check list=local {}=0", "import-after": "init check import {}=0",
}
HABITS = {
    "never": WITH_LISTS["never"], "0": WITH_LISTS["0"], "modulo": WITH_LISTS["modulo"],
    "0-and-resets": "check set=0 reset init {}=0", "checks-the-count": "init check insist=4 {}=local%count",
    "blocks": "init check {}=blocks", "reversed": "init check {}=reversed",
    "reversed-before-mpi": "check {}=reversed init",
    "workers-at-rank-1": "init check leader first=5 {}=local-1", "visits-all": "init check visit barrier {}=blocks",
    "uses-all": "init check everywhere", "shares-out": "init check share",
    "works-first": "init check work {}=local%count", "works-first-reversed": "init check work {}=reversed",
    "resets": "init check reset set=reversed reset {}=reversed",
    "some-only-count": "init check insist=4 first=3 {}=local",
}
NAMES_NO_GPU = {"never", "0", "0-and-resets"}
KINDS = {"static": {}, "shared": {"runtime": "13"}, "driver": {}, "python": {"name": "python3"}}
WRAPPERS = {
    "none": None, "plain": '"$@"', "binds": f'export CUDA_VISIBLE_DEVICES={LOCAL}\nexec "$@"',
    "reverses": f'CUDA_VISIBLE_DEVICES=$((3 - {LOCAL})) "$@"', "unseen": 'exec bash ./local.sh "$@"',
    "dead": '[ -z "$NEVER" ] || export CUDA_VISIBLE_DEVICES=0\nexec "$@"',
    "picks": ('all=$(echo ${CUDA_VISIBLE_DEVICES:-0,1,2,3})\n'
              f'CUDA_VISIBLE_DEVICES=$(echo $all, | cut -d, -f$(({LOCAL} + 1))) exec "$@"'),
}
MPIS = [None, "asks", "starts"]
ALL = [(picks, kind, wrapper, inherited, mpi, 4, False) for picks, kind, wrapper, inherited, mpi in itertools.product(
    WITH_LISTS, KINDS, WRAPPERS, [None, "3,2,1,0"], MPIS) if picks != "import-after" or kind == "python"]
ALL += [(picks, kind, "none", None, mpi, ranks, exclusive) for picks, kind, mpi,
        (ranks, exclusive) in itertools.product(
    HABITS, KINDS, MPIS, [(2, False), (4, False), (8, False), (4, True), (8, True)])]
# Ranks that meet on an exclusive GPU hang or race without the library too.
ALL = [job for job in dict.fromkeys(ALL) if not (job[6] and (
    job[0] == "visits-all" or (job[5] > 4 and job[0] in ["reversed-before-mpi", "0-and-resets"])))]
WANTED = os.environ.get("TEST_JOBS", "24")


def work_of(node):
    """For each rank that worked, its GPUs, the last one last."""
    ranks = {}
    for event in node.events("work"):
        ranks[int(event["PMI_RANK"])] = [gpu for gpu in ranks.get(int(event["PMI_RANK"]), []) if gpu != event["gpu"]]
        ranks[int(event["PMI_RANK"])].append(event["gpu"])
    return ranks


@only_system_mpich  # the quickest to start; the stand-in plays the three kinds of MPI
@pytest.mark.parametrize("picks, kind, wrapper, inherited, mpi_kind, ranks, exclusive",
                         ALL if WANTED == "all" else random.Random(17).sample(ALL, int(WANTED)))
def test_a_job_that_was_right_stays_right_and_a_crowded_one_is_spread(
        node, build, mpi, record_property, picks, kind, wrapper, inherited, mpi_kind, ranks, exclusive):
    steps = {**WITH_LISTS, **HABITS}[picks].split()
    steps = " ".join(step.format("retain") if kind == "driver" else step.format("set") + " work" * ("{}" in step)
                     for step in steps)
    job = Job(steps, "", **KINDS[kind], wrapper=WRAPPERS[wrapper], ranks=ranks, variables={
        "CUDA_VISIBLE_DEVICES": inherited, "SIM_MPI": mpi_kind, "SIM_EXCLUSIVE": "0,1,2,3" if exclusive else None})
    bare, before = job.launch(node, build, mpi, None), work_of(node)
    is_crowded = len(before) > 1 and len({gpu for gpus in before.values() for gpu in gpus}) == 1
    was_right = (bare.status, bare.out) == (0, "") and not is_crowded
    must_spread = not was_right and picks in NAMES_NO_GPU and not (exclusive and ranks > 4)
    leaves_its_list = picks in ["list-after", "import-after"] and wrapper in ["reverses",
                                                                              "picks"] and mpi_kind != "starts"
    for form in FORMS if was_right or must_spread else []:
        result, after = job.launch(node, build, mpi, form), work_of(node)
        record_property(form, "spread" if must_spread else "silent" if not result.err else
                        "list" if "does not get" in result.err else "moved")
        assert (result.status, result.out) == (0, ""), form + result.err
        if must_spread:
            loads = Counter(gpu for gpus in after.values() for gpu in gpus)
            assert (sorted(loads.values()), result.err) == ([max(ranks // 4, 1)] * min(ranks, 4), ""), form
            continue
        if (picks, ranks) == ("workers-at-rank-1", 2):  # a single worker that asks for device 0 shows no order
            assert (after[1], result.err) == (["1"], ""), form
            continue
        if leaves_its_list and result.err:  # the driver has started for MPI's context, and never sees that GPU
            result.warned("does not get the GPUs")
            assert after == {rank: [str(3 - rank)] for rank in range(4)}, form
            continue
        assert {rank: gpus[-1] for rank, gpus in after.items()} == {rank: gpus[-1] for rank,
                                                                    gpus in before.items()}, form
        if picks.startswith("works-first"):  # that work is on the rank's own GPU, and no longer on GPU 0
            assert all(set(gpus[:-1]) <= {str(rank % 4)} for rank, gpus in after.items()), form
        else:
            assert after == before, form
        left_mpi = any(event["gpu"] and event["gpu"] not in after.get(int(event["PMI_RANK"]), [event["gpu"]])
                       for event in node.events("mpi"))
        assert not result.err or (mpi_kind and left_mpi and result.warned("MPI took a context")), form + result.err
