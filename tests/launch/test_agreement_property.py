"""Random jobs and settings: every command says what the simulated node itself has recorded, and each cure works.
TEST_SEEDS is how many are tried."""
import json
import os
import random
import re
from collections import Counter
from dataclasses import dataclass

import pytest
from cures import blocks_of, cures_in, paste
from harness import COMMAND, TIMEOUT, only_system_mpich, wait_until

pytestmark = pytest.mark.usefixtures("with_summary", "with_mps_control")

# Programs that take the GPU which they are given, and those that name others.
FOLLOWING = ["work", "set=0 work", "set=local%count work", "0:work"]
CHOOSING = ["visit set=local%count work", "open set=local%count work", "set=local%count work enable=next",
            "set=reversed work", "set=1 work", "open set=0 work"]
SEEN_BY_STATUS = {"idle-gpus", "shared-without-mps"}


@dataclass
class Job:
    gpus: int
    ranks: int
    steps: str
    runtime: str
    keys: dict
    flags: dict  # those of the keys that are not in the user's file
    is_per_rank: bool

    @property
    def is_observed(self):
        return self.keys.get("enable") == "observe"

    @property
    def usable(self):
        return len(self.keys["devices"].split(",")) if "devices" in self.keys else self.gpus

    def line(self, build, mpi, *start):
        ours = [*start, *(f"{flag}={value}" for flag, value in self.flags.items())]
        launcher = [mpi.mpirun, "-n", self.ranks]
        program = [build.probe(mpi, self.runtime), "init", "check", *self.steps.split(), "meet=up", "tell=up",
                   "await=end"]
        return [*launcher, *ours, *program] if self.is_per_rank and "run" in start else [*ours, *launcher, *program]

    def start(self, node, build, mpi):
        node.forget()
        (node.directory / "job.json").unlink(missing_ok=True)
        return node.start(*self.line(build, mpi, COMMAND, "run", "--usage", "--report-file=job.json"), LD_PRELOAD=None)


def random_job(seed):
    dice = random.Random(seed)
    gpus, steps = dice.choice([2, 4, 4]), dice.choice(FOLLOWING * 2 + CHOOSING)
    ranks = gpus if "enable" in steps else dice.randint(1, 7)
    some = ",".join(map(str, dice.sample(range(gpus), dice.randint(1, gpus))))
    placing = [{}, {"policy": "block"}, {"policy": "first-free"}, {"devices": some}, {"map": some},
               {"map": some + ",0"}, {"method": "mask"}]
    keys = dice.choice(placing) if steps in FOLLOWING else {}
    keys = {"enable": "observe"} if dice.random() < 0.2 else {
        **keys, **dice.choice([{}, {}, {"mps": "auto"}, {"mps": "always"}, {"mps": "keep"}])}
    flags = {f"--{key}": value for key, value in keys.items() if dice.random() < 0.5}
    return Job(gpus, ranks, steps, dice.choice(["static", "13"]), keys, flags, dice.random() < 0.3)


def codes(answer):
    return {finding["code"] for finding in answer["findings"]}


def finish(node, job, run):
    """Returns the verdict, which must be what `summary` says."""
    node.write("event.end", "")
    status, verdict = run.wait(TIMEOUT), run.stderr.read()
    assert (status, run.stdout.read()) == (0, ""), verdict
    summary = node.command("summary", "job.json").ok().out
    is_separate_run = job.ranks == 1 and job.keys.get("policy") == "first-free"  # which has no verdict
    assert is_separate_run or verdict.endswith("\n" + summary)
    return summary


def expected_findings(job, worked, has_mps):
    is_shared = len(set(worked.values())) < len(worked)
    has_idle = len(set(worked.values())) < job.usable
    takes_turns = any(count > 1 and not has_mps[gpu] for gpu, count in Counter(worked.values()).items())
    return {code for code, holds in {
        "idle-gpus": is_shared and has_idle, "unused-gpus": len(worked) < job.ranks and has_idle,
        "shared-without-mps": takes_turns and job.keys.get("mps") != "keep", "no-context": job.is_observed,
    }.items() if holds}


def check_plan(node, build, mpi, job, worked, reports):
    planned = node.run(*job.line(build, mpi, COMMAND, "plan", "--json"), LD_PRELOAD=None).ok()
    fields = ["policy", "method", "mps", "mps_share", "threads", "usable_gpus"]
    assert [[line[name] for name in fields] for line in planned.reports] == [
        [reports[rank][name] for name in fields] for rank in range(job.ranks) if not job.is_observed]
    if job.steps in FOLLOWING and len(worked) == job.ranks and not job.is_observed:
        arrange = sorted if job.keys.get("policy") == "first-free" else list  # ranks come in any order
        assert arrange(line["gpus"][0]["index"] for line in planned.reports) == arrange(worked.values())
        return set(blocks_of(planned.err))
    return None


@only_system_mpich  # the quickest to start
@pytest.mark.parametrize("seed", ["readme", *range(int(os.environ.get("TEST_SEEDS", 48)))])
def test_a_random_job(node, build, mpi, seed):
    job = Job(4, 4, "set=0 work", "static", {}, {}, False) if seed == "readme" else random_job(seed)
    print(job)
    node.use(mpi)
    node.env["SIM_GPUS"] = job.gpus
    config = "".join(f"{key} = {value}\n" for key, value in job.keys.items() if f"--{key}" not in job.flags)
    node.write(".config/gpuaffinity.conf", config)
    run = job.start(node, build, mpi)
    wait_until(lambda: (node.directory / "event.up").exists() or run.poll() is not None)
    status, = node.command("status", "--json").ok().reports
    verdict = finish(node, job, run)
    print(verdict)

    worked = dict(sorted((int(event["PMI_RANK"]), int(event["gpu"])) for event in node.events("work")))
    clients = {(event["PMI_RANK"], event["gpu"]) for event in node.events("client")}
    has_mps = {gpu: all((str(rank), str(gpu)) in clients for rank in worked if worked[rank] == gpu)
               for gpu in worked.values()}
    expected = expected_findings(job, worked, has_mps)
    lines = list(map(json.loads, (node.directory / "job.json").read_text().splitlines()))
    reports = {line["rank"]: line for line in lines if line["event"] != "end"}
    assert {rank: [gpu["index"] for gpu in reports[rank]["gpus"]] for rank in worked} == {
        rank: [gpu] for rank, gpu in worked.items()}
    assert check_plan(node, build, mpi, job, worked, reports) in (None, expected)

    holdings = sorted((process["memory_mib"], process["rank"], gpu["index"])
                      for gpu in status["gpus"] for process in gpu["processes"])
    assert {rank: gpu for _, rank, gpu in holdings if rank in worked} == worked
    if len(worked) == job.ranks:  # status cannot know that a rank will never work
        assert codes(status) - {"stray-context"} == expected & SEEN_BY_STATUS
        for finding in status["findings"] * (not job.is_observed):  # which status tells to use `run`
            assert finding["cure"].lstrip("# ") in " ".join(blocks_of(verdict)[finding["code"]].split())

    if len(worked) == job.ranks:
        assert re.search(rf" {job.ranks} +{' '.join(map(str, worked.values()))}  ", verdict)
    assert set(blocks_of(verdict)) == expected and verdict.endswith("Nothing is wrong.\n") == (not expected)

    for code, block in blocks_of(verdict).items():
        if cures_in(block):
            cured = Job(**{**vars(job), "flags": dict(job.flags)})
            node.write(".config/gpuaffinity.conf", config)
            paste(node, block, cured.flags)
            assert code not in blocks_of(finish(node, cured, cured.start(node, build, mpi))), code
