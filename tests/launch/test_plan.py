"""gpuaffinity plan."""

import pytest
from harness import COMMAND, as_planned, settings


@pytest.mark.parametrize("ranks, variables", [
    (6, {}), (1, {}), (6, settings(policy="block", cpu_ranks="1")), (3, settings(map="none,3+1")),
    (3, settings(devices="3,0,1,2", gpus_per_rank=2, method="select", context="lazy")),
    (3, {"CUDA_VISIBLE_DEVICES": "GPU-03,GPU-01", "GPUAFFINITY_POLCY": "x"}), (4, {"SIM_MIG": "0=2"}),
    (3, {"SIM_FAIL": "nvmlInit_v2=12"}), (2, {"SIM_GPUS": 0}),
], ids=str)
def test_plan_equals_the_real_report(node, build, mpi, ranks, variables):
    node.env.update(variables, **settings(report="json"))
    real = node.launch(mpi, ranks, build.probe(mpi), "init").ok().reports
    planned = node.command("plan", "-n", ranks, "--json").ok().reports
    assert planned == list(map(as_planned, real))
    assert len(planned) == ranks


def test_plan_on_a_login_node_says_what_decided_and_names_idle_and_shared_gpus(node):
    node.configure("[host gpu-*]\nmap = 1,none,1,2\n")
    result = node.command("plan", "-n4", "--gpus=4", "--host", "gpu-7", "--program", "lmp", SIM_STUB=1)
    lines = [" ".join(line.split()) for line in result.ok().lines]
    assert f"1 none map ({node.directory}/job.conf:2)" in lines
    assert any(line.startswith("method = select (built-in.conf:") for line in lines)
    assert {"Idle: GPU 0, GPU 3", "Shared: GPU 1 (2 ranks)", "policy = local-rank", "mps = auto"} <= set(lines)


def test_plan_shows_an_mpmd_job_and_warns_of_crowding(node, build, mpi):
    node.configure("policy = block\n[program ocean]\nmap = none")
    parts = [node.write(name, build.probe(mpi).read_bytes(), 0o755) for name in ("atmo", "ocean")]
    planned = node.command("plan", "--json", "-n", 2, parts[0], ":", "-n", 6, parts[1])
    real = node.launch(mpi, 2, parts[0], "init", ":", "-n", 6, parts[1], "init", **settings(report="json")).ok()
    assert [report["visible"] for report in planned.reports] == [report["visible"] for report in real.reports]
    assert len(planned.ok().reports) == 8 and "idle-gpus: " in planned.err and "[program atmo]" in planned.err


def test_plan_shows_expanded_exports_and_what_is_not_in_force(node):
    node.configure("map = 1,none\nexport = A=%l/%g\ncpu-export = B='x %r'")
    shown = node.command("plan", "-n", 2).ok().out
    assert "A=0/1" in shown and "B=x 1" in shown.replace("'", "")
    assert "not in force" in node.command("plan", "-n", 2, "--gpus-per-rank", 2).ok().out


@pytest.mark.parametrize("line, expected", [
    ("mpirun -n 3 ./app -n 9 --policy x", "app:3 app:2 app:1"), ("mpirun.mpich -np 2 -ppn 4 ./app", "app:3 app:2"),
    ("mpiexec -n 8 --npernode 1 ./app", "app:3"), ("mpirun -n 1 ./app : -n 2 ./other", "app:3 other:1 other:2"),
    ("srun -N2 -n3 -p app ./other", "other:0 other:1"), ("srun --ntasks-per-node=2 python3 app a b", "app:3 app:2"),
    ("-n 1 srun ./app", "app:3"), ("--map 1 mpirun -n 1 ./app", "app:1"),
    (f"srun -n1 {COMMAND} run --map 2 ./app --map 1", "app:2"), ("-n 1 ./app a b --steps 5 -n 7", "app:3"),
    ("./app -n 1 --map 2", "app:2")])
def test_plan_takes_the_line_of_run(node, line, expected):
    node.configure("[program app]\nmap = 3,2,1,0")
    node.script("app", ""), node.script("other", "")
    reports = node.command("plan", "--json", *line.split()).ok().reports
    assert " ".join(f"{report['program']}:{report['gpus'][0]['index']}" for report in reports) == expected


@pytest.mark.parametrize("line, words", [("mpirun true", "number of ranks"), ("mpirun -n 2 ./none", "program")])
def test_a_line_that_does_not_tell(node, line, words):
    node.command("plan", *line.split()).stopped(words, "plan -n 8")


@pytest.mark.parametrize("line", ["./app", "-n 1 ./app", "parallel -j 4 ./app ::: a b", ""])
def test_a_line_with_a_limit_and_no_launcher_is_a_separate_run(node, build, with_mps_control, line):
    node.script("app", "")
    flags = ["--max-per-gpu=2", "--mps", "--mps-share=auto", "--report=json"]
    planned, = node.command("plan", "--json", *flags, *line.split()).ok().reports
    assert {**planned, "program": None} == as_planned(*node.command("run", *flags, build.probe(), "work").reports)
    assert "which here means mask" in node.command("plan", *flags, *line.split()).out
