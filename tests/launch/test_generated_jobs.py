"""Jobs made from all combinations of habits. One that is right without the library must be right and silent with
it, or print a cure that makes it so. TEST_JOBS is how many are tried, or "all"."""
import itertools
import os
import random

import pytest
from cures import cures_in, paste, undoes
from harness import only_system_mpich
from working_jobs import FORMS, LOCAL, Job

# "{}" is how the kind of program takes a device.
PICKS = {
    "never": "init check work", "0": "init check {}=0 work", "rank": "init check {}=local work",
    "modulo": "init check {}=local%count work", "list-before": "list=local init check {}=0 work",
    "list-after": "init check list=local {}=0 work", "import-after": "init check import {}=0 work",
}
KINDS = {"static": {}, "shared": {"runtime": "13"}, "driver": {}, "python": {"name": "python3"}}
WRAPPERS = {
    "none": None, "plain": '"$@"', "binds": f'export CUDA_VISIBLE_DEVICES={LOCAL}\nexec "$@"',
    "reverses": f'CUDA_VISIBLE_DEVICES=$((3 - {LOCAL})) "$@"', "unseen": 'exec bash ./local.sh "$@"',
    "dead": '[ -z "$NEVER" ] || export CUDA_VISIBLE_DEVICES=0\nexec "$@"',
    "picks": ('all=$(echo ${CUDA_VISIBLE_DEVICES:-0,1,2,3})\n'
              f'CUDA_VISIBLE_DEVICES=$(echo $all, | cut -d, -f$(({LOCAL} + 1))) exec "$@"'),
}
ALL = [job for job in itertools.product(PICKS, KINDS, WRAPPERS, [None, "3,2,1,0"], [None, "asks", "starts"])
       if job[0] != "import-after" or job[1] == "python"]
WANTED = os.environ.get("TEST_JOBS", "150")
# MPI starts the driver with a wrapper's list, and the program sets its own too late.
HARDEST = [("list-after", "python", "picks", "3,2,1,0", "starts"), ("import-after", "python", "unseen", None, "starts")]
MOST_CURES = 2


@only_system_mpich  # the quickest to start; the stand-in plays the three kinds of MPI
@pytest.mark.parametrize("picks, kind, wrapper, inherited, mpi_kind",
                         ALL if WANTED == "all" else random.Random(17).sample(ALL, int(WANTED)) + HARDEST)
def test_a_job_that_was_right(node, build, mpi, record_property, picks, kind, wrapper, inherited, mpi_kind):
    steps = PICKS[picks].format("retain" if kind == "driver" else "set")
    job = Job(steps.replace("check work", "check retain=0") if kind == "driver" else steps, "", **KINDS[kind],
              wrapper=WRAPPERS[wrapper], variables={"CUDA_VISIBLE_DEVICES": inherited, "SIM_MPI": mpi_kind})

    def is_right(result):
        return (result.status, result.out, sorted(node.gpus("work").split())) == (0, "", list("0123"))

    was_right = is_right(job.launch(node, build, mpi, None))
    for form in FORMS:
        node.write(".config/gpuaffinity.conf", "")
        result, pasted, cures = job.launch(node, build, mpi, form), [], 0
        while was_right and result.warnings and cures < MOST_CURES:
            assert cures_in(result.warnings[0]) and not undoes(pasted, result.warnings[0]), form + result.err
            pasted += paste(node, result.warnings[0])
            result, cures = job.launch(node, build, mpi, form), cures + 1
        record_property(form, f"was {'right' if was_right else 'wrong'}, " + (
            f"right after {cures} cures" if is_right(result) else "told" if result.warnings else "wrong"))
        assert not was_right or (is_right(result) and not result.err), (form, pasted, result.err, node.gpus("work"))
