"""What a release accepted and wrote, as jobs that later builds repeat.

To pin a new release, copy its config files to releases/COMMIT/conf, and run with TEST_BUILD naming its build:
    python3 tests/released_jobs.py COMMIT
That also stores the reports of some real launches in releases/COMMIT/reports, and pins their summaries."""
import json
import shlex
import socket
import sys
import tempfile

import mpis
from harness import COMMAND, ROOT, Builder, Node, as_rank, settings
from topologies import made_up

RELEASES = ROOT / "tests/releases"
RANK = " ".join(f"{name}={value}" for name, value in as_rank(1, 4, 5, 8).items()) + " GPUAFFINITY_REPORT=json"
PLAN = "gpuaffinity plan --json --host n1"
JOBS = [
    *(f"{PLAN} --gpus 4 {flags}" for flags in (
        "-n 6", "-n 1", "-n 6 --policy block", "-n 5 --policy first-free", "-n 3 --map none,0+1,3",
        "-n 3 --devices 3,1", "-n 3 --gpus-per-rank 2", "-n 5 --cpu-ranks 0,last:1", "-n 2 --method select",
        "-n 2 --method=select --map 3,1 --context lazy", "-n 2 --program lmp", "-n 2 --enable no",
        "-n 2 --export A=%l", "-n 2 --cpus near", "-n 2 --map 9", "-n 2 --policy blok", "-n 2 --gpus-per-rank 5",
        "-n 2 --config absent.conf", "-n 2 --strict --cpus near", "-n 0")),
    *(f"{PLAN} --topology node.xml -n 4 {flags}" for flags in (
        "--cpus near --memory near --nic near", "--policy nearest --rank-cpus 0-1:2-3:4-5:6-7",
        "--rank-cpus 0-1:2-3:4-5:6-7", "--cpus 0-1:4 --memory 1:0-1 --nic mlx5_1:mlx5_0", "--cpus 99")),
    f"CUDA_VISIBLE_DEVICES=3,1 GPUAFFINITY_POLCY=x {PLAN} -n 3",
    f"SIM_MIG=0=2 {PLAN} -n 4",
    *(f"{variables} gpuaffinity devices --json" for variables in (
        "", "SIM_MIG=1=1 SIM_PROHIBITED=2 SIM_EXCLUSIVE=3 CUDA_VISIBLE_DEVICES=1,2,3", "SIM_GPUS=0", "SIM_STUB=1",
        "GPUAFFINITY_DEVICES=1-2")),
    *(f"{RANK} {variables} probe work" for variables in (
        "", "GPUAFFINITY_METHOD=select", "GPUAFFINITY_MAP=none", "GPUAFFINITY_POLICY=block GPUAFFINITY_CONTEXT=lazy",
        "GPUAFFINITY_GPUS_PER_RANK=2", "CUDA_VISIBLE_DEVICES=GPU-02,GPU-00", "CUDA_VISIBLE_DEVICES=1,1,2",
        "SIM_MIG=0=2", "SIM_GPUS=0", "GPUAFFINITY_MAP=9", "MY=3 GPUAFFINITY_LOCAL_RANK_VAR=MY",
        "SIM_GPUS=0 GPUAFFINITY_STRICT=yes", "SIM_FAIL=nvmlInit_v2=12")),
    f"{RANK} gpuaffinity run --devices 3,2 probe work",
    f"{RANK} gpuaffinity run true",
    "gpuaffinity run absent",
    "gpuaffinity run ./node.xml",
    "gpuaffinity doctor --map 9",
    *(f"{PLAN} --gpus 4 {flags}" for flags in (
        "-n 6 --mps auto", "-n 2 --mps always", "-n 3 --map 3:1:0", "-n 2 --enable observe", "-n 2 --cpu-ranks all",
        "-n 2 --program relion_refine_mpi", "-n 1 --program lmp : -n 2 --program other",
        "-n 2 --env GPUAFFINITY_MAP=2,3 --cpu-export A=%j")),
    *(f"{PLAN} --topology node.xml -n 2 {flags}" for flags in (
        "--cpus fill --memory local --memory-policy bind", "--memory near --memory-policy interleave")),
    *(f"{RANK} {variables} probe {steps}" for variables, steps in (
        ("GPUAFFINITY_ENABLE=observe", "set=2 work"), ("GPUAFFINITY_METHOD=select", "work set=3 work"),
        ("CUDA_VISIBLE_DEVICES=0,1,2", "list=2 work"))),
    *(f"{PLAN} --gpus 4 {flags}" for flags in (
        "-n 6 --max-per-gpu 2", "-n 8 --mps auto --mps-share auto", "-n 2 --mps always --mps-share 25")),
    f"{PLAN} --topology node.xml -n 4 --cpus numa --threads cores --export A=%c",
    *(f"{PLAN} --gpus 4 {flags}" for flags in ("-n 6 --gpu-memory 12G", "-n 2 --context always", "-n 8 --mps yes")),
    "gpuaffinity summary absent",
    "gpuaffinity summary --by nothing conf",
]
# The name of a stored report: its ranks, steps of tests/programs/probe.c, and settings.
LAUNCHES = {
    "good": (4, "work", {}), "observed": (4, "work", {"enable": "observe"}), "shared": (6, "work", {}),
    "map": (2, "work", {"map": "0"}), "moved": (3, "set=reversed work", {}),
    "io-rank": (5, "work", {"cpu_ranks": "0"}), "pairs": (3, "work", {"gpus_per_rank": 3}),
    "usage": (2, "work", {"usage": "yes"}), "redirected": (4, "set=0 work", {}),
}
DEPENDS_ON_THE_MACHINE = {"pid": 1, "time": "2026-01-01T00:00:00Z", "user": "user", "version": "any", "node_cpus": 8,
                          "id": "1"}


def jobs_for_files(release):
    return [f"gpuaffinity plan --json -n 4 --gpus 8 --config conf/{path.name} {names}"
            for path in sorted((release / "conf").iterdir())
            for names in ("--host n1", "--host gpu-a07 --program solver", "--host n27")]


def jobs_for_reports():
    return [*(f"gpuaffinity summary --json --strict reports/{name}.json" for name in LAUNCHES),
            *(f"gpuaffinity summary --json --by {by} reports" for by in ("program", "user", "account", "month"))]


def portable(each):
    """The object with fixed values for what depends on the machine or the moment."""
    fixed = {field: value for field, value in DEPENDS_ON_THE_MACHINE.items() if each.get(field)}
    if each.get("pid") and each.get("affinity"):
        fixed["affinity"] = "0-7"
    if each.get("config"):
        fixed["config"] = each["config"].rpartition("/")[2]
    return {**each, **fixed, **({"host": "n1"} if each.get("host") == socket.gethostname() else {})}


def store_reports(node, build, release):
    mpi = mpis.of_system("mpich")
    (release / "reports").mkdir(exist_ok=True)
    for job, (name, (ranks, steps, keys)) in enumerate(LAUNCHES.items()):
        result = node.launch(mpi, ranks, build.probe(mpi), "init", *steps.split(), PBS_JOBID=job, SIM_RECORD=None,
                             **settings(report="json", **keys))
        (release / f"reports/{name}.json").write_text("".join(
            json.dumps({**portable(each), "version": each["version"]}, separators=(",", ":")) + "\n"
            for each in result.reports))


def repeat(node, build, release, job):
    """The job's status and JSON objects, without what depends on the machine."""
    for name in ("conf", "reports"):
        if not (node.directory / name).is_symlink():
            (node.directory / name).symlink_to(release / name)
    node.write("node.xml", made_up([1, 1, 0, 0], [(0, "ib"), (1, "ib")]))
    node.env.update(SIM_RECORD=None, HWLOC_XMLFILE=node.write("live.xml", made_up([], sockets=1, cores=512)))
    programs = {"gpuaffinity": COMMAND, "probe": build.probe()}
    result = node.run("env", *(programs.get(word, word) for word in shlex.split(job)))
    return {"job": job, "status": result.status, "objects": list(map(portable, result.reports))}


if __name__ == "__main__":
    release = RELEASES / sys.argv[1]
    with tempfile.TemporaryDirectory() as scratch, open(release / "jobs.jsonl", "w") as out:
        node, build = Node(scratch), Builder(scratch)
        store_reports(node, build, release)
        for job in JOBS + jobs_for_files(release) + jobs_for_reports():
            print(json.dumps(repeat(node, build, release, job.strip())), file=out)
