"""plan, doctor and summary find the same, in the program and the launch that show it."""
import json
import os

import pytest
from cures import blocks_of, cures_in, paste
from harness import COMMAND, as_rank, need_locality, only_system_mpich, settings
from topologies import addresses, made_up


@pytest.fixture(autouse=True)
def reporting(node, with_summary):
    node.write(".config/gpuaffinity.conf", "report = json\n")


def named(node, build, mpi, *names):
    return [node.write(name, build.probe(mpi, "static").read_bytes(), 0o755) for name in names]


def advice_in(text):
    return {code: cures_in(block) for code, block in blocks_of(text).items()}


@pytest.mark.parametrize("config, ranks, core, codes", [
    ("", 4, None, set()), ("devices = 0,1", 4, None, {"shared-without-mps"}),
    ("map = 0,0", 2, None, {"idle-gpus", "shared-without-mps"}), ("map = 0,0\nmps = keep", 2, None, {"idle-gpus"}),
    ("context = lazy", 2, None, set()), ("", 2, 0, {"shared-cores", "far"}), ("cpus = keep", 2, 0, set()),
])
def test_the_three_commands_agree(node, build, mpi, config, ranks, core, codes):
    node.configure(config)
    bind, planned_binding = [], []
    if core is not None:
        need_locality()
        if not {0, 1} <= os.sched_getaffinity(0):
            pytest.skip("CPUs 0 and 1 are not both available")
        node.env.update(SIM_GPUS=2, SIM_PCI=addresses(2),
                        HWLOC_XMLFILE=node.write("node.xml", made_up([1, 0], cores=1, threads=1)))
        bind, planned_binding = ["taskset", "-c", core], ["--rank-cpus", core]
    program = build.probe(mpi)
    real = advice_in(node.summary(node.launch(mpi, ranks, *bind, program, "init", "work").ok().err).out)
    assert set(real) == codes
    assert advice_in(node.command("plan", "-n", ranks, *planned_binding, program).ok().out) == real
    assert advice_in(node.launch(mpi, ranks, *bind, COMMAND, "doctor", program).ok().out) == real


@only_system_mpich
def test_a_core_for_each_rank_is_not_crowded(node, mpi):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("this machine has one CPU")
    own_core = ["sh", "-c", f'exec taskset -c $((PMI_RANK ? {cpus[1]} : {cpus[0]})) "$@"', "sh"]
    assert blocks_of(node.launch(mpi, 2, *own_core, COMMAND, "doctor").ok().out) == {}


@only_system_mpich
def test_a_built_in_rule_is_no_finding(node, build, mpi):
    result = node.launch(mpi, 4, *named(node, build, mpi, "relion_refine_mpi"), "init", "leader", "set=local-1", "work")
    assert node.summary(result.ok().err, "--strict").ok().lines[-1].startswith("The ranks were placed well")


@only_system_mpich
def test_of_two_programs_the_one_that_crowds_is_blamed(node, build, mpi):
    good, bad = named(node, build, mpi, "good", "bad")
    node.configure("enable = observe")

    def launch():
        node.forget()
        return node.launch(mpi, 2, good, "init", "check", "set=local", "work", ":", "-n", 2, bad, "init", "work").ok()

    reports = launch().err
    rows = node.summary(reports, "--json", "--by", "program").reports
    assert [row["program"] for row in rows if "idle-gpus" in json.dumps(row["findings"])] == ["bad"]
    paste(node, node.summary(reports, "--by", "program").out)
    assert (launch().warnings, node.gpus("work", mpi)) == ([], "0 1 2 3")


def test_each_launch_of_a_job_is_judged_alone(node, build, mpi):
    first, second = (node.launch(mpi, 4, build.probe(mpi), "init", "work", PBS_JOBID=7).ok() for _ in range(2))
    assert len({report["launch"] for report in first.reports + second.reports}) == 2
    assert blocks_of(node.summary(first.err + second.err).out) == {}
    half = "".join(second.err.splitlines(True)[:2])
    assert "missing-ranks (2)" in node.summary(first.err + half).out


def test_launches_of_an_older_release_are_told_apart_by_their_repeated_ranks(node, build):
    reports = [node.run(build.probe(), "work", **as_rank(local % 4), PBS_JOBID=7).reports[0] for local in range(8)]
    text = "".join(json.dumps({key: value for key, value in report.items() if key != "launch"}) + "\n"
                   for report in reports)
    assert [(job["ranks"], job["findings"]) for job in node.summary(text, "--json").reports] == [(4, [])]


def test_separate_runs_of_one_job_are_counted_as_they_were(node, build):
    text = "".join(node.run(build.probe(), "work", PBS_JOBID=7, **settings(policy="first-free")).ok().err
                   for _ in range(9))
    row, = node.summary(text, "--json", "--by", "program").reports
    assert (row["jobs"], row["ranks"], row["gpus"], row["findings"]) == (1, 9, 4, [])


def test_doctor_tells_of_a_problem_on_one_rank_alone(node, mpi):
    odd = node.script("odd", f'[ ${mpi.rank_variable} = 1 ] && export CUDA_VISIBLE_DEVICES=1,9\nexec "$@"')
    result = node.launch(mpi, 2, odd, COMMAND, "doctor")
    assert result.status and "On local rank 1:\nBROKEN list" in result.out


def test_doctor_before_a_launcher_examines_the_job_and_runs_none_of_it(node, build, mpi):
    node.use(mpi)
    answer = node.command("doctor", "--map", "0,0", mpi.mpirun, "-n", 2, build.probe(mpi), "work").ok().out
    assert "idle-gpus" in blocks_of(answer) and "probe" in answer and not node.events("work")
    node.command("doctor", mpi.mpirun, "-n", 2, "./absent").stopped("is a launcher", "in front of the program")
    node.command("doctor", node.script("sbatch", "touch queued"), node.script("job", "")).stopped("is a launcher")


@pytest.mark.parametrize("start", [[], [COMMAND, "run"]], ids=["library", "run"])
def test_block_leaves_no_gpu_idle_beside_a_program_that_needs_none(node, build, mpi, start):
    io, solver = named(node, build, mpi, "io", "solver")
    node.configure("policy = block\n[program io]\ncpu-ranks = all")
    node.launch(mpi, 4, *start, io, "init", ":", "-n", 4, *start, solver, "init", "work").warned(times=0)
    assert node.gpus("work", mpi) == "0 1 2 3"
    assert "Idle:   none" in node.command("plan", "-n", 4, io, ":", "-n", 4, solver).ok().lines
