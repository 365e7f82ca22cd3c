"""What a release accepted and wrote, as jobs that later builds repeat.

To pin a new release, copy its config files to releases/COMMIT/conf, and run with TEST_BUILD naming its build:
    python3 tests/released_jobs.py COMMIT"""
import json
import shlex
import socket
import sys
import tempfile

from harness import COMMAND, ROOT, Builder, Node, as_rank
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
]


def jobs_for_files(release):
    return [f"gpuaffinity plan --json -n 4 --gpus 8 --config conf/{path.name} {names}"
            for path in sorted((release / "conf").iterdir())
            for names in ("--host n1", "--host gpu-a07 --program solver", "--host n27")]


def repeat(node, build, release, job):
    """The job's status and JSON objects, without what depends on the machine."""
    if not (node.directory / "conf").exists():
        (node.directory / "conf").symlink_to(release / "conf")
    node.write("node.xml", made_up([1, 1, 0, 0], [(0, "ib"), (1, "ib")]))
    node.env.update(SIM_RECORD=None, HWLOC_XMLFILE=node.write("live.xml", made_up([], sockets=1, cores=512)))
    programs = {"gpuaffinity": COMMAND, "probe": build.probe()}
    result = node.run("env", *(programs.get(word, word) for word in shlex.split(job)))
    return {"job": job, "status": result.status, "objects": [
        {**each, **{field: value for field, value in (("pid", 1), ("host", "n1"))
                    if each.get(field) and (field == "pid" or each[field] == socket.gethostname())}}
        for each in result.reports]}


if __name__ == "__main__":
    release = RELEASES / sys.argv[1]
    with tempfile.TemporaryDirectory() as scratch, open(release / "jobs.jsonl", "w") as out:
        node, build = Node(scratch), Builder(scratch)
        for job in JOBS + jobs_for_files(release):
            print(json.dumps(repeat(node, build, release, job.strip())), file=out)
