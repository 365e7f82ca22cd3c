"""summary's hours, held to a model that goes through every second of every GPU."""
import datetime
import itertools
import json
import random
from collections import Counter
from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.usefixtures("with_summary")
GROUPS = ["job", "program", "user", "host", "account"]
LENGTH = 400


def busy_of(gpu):
    return 10 + 10 * gpu


def make_ranks(dice):
    """On the host `open` each job sees all four GPUs. On `fenced` each has one of two pairs, and counts it from 0."""
    ranks, free_from = [], [0, 0]
    for number, attempt in itertools.product(range(5), (1, 2)):
        host, pair = dice.choice(["open", "fenced"]) if number > 1 else "fenced", number % 2
        given = [0, 1, 2, 3] if host == "open" else [4 + 2 * pair, 5 + 2 * pair]
        first = dice.randrange(LENGTH // 2) if host == "open" else free_from[pair]
        for step, rank in itertools.product(range(dice.randint(1, 3)), range(dice.randint(1, 3))):
            start = first + dice.randrange(15)
            ranks.append(SimpleNamespace(
                job=f"{number}.{step}", attempt=attempt, user=f"user{number % 2}", account=f"a{number % 3}", host=host,
                program=dice.choice("xy"), rank=rank, given=given, gpu=dice.choice(given) if rank else given[0],
                start=start, stop=start + dice.randint(1, 15 if host == "fenced" else 90),
                has_end=rank == 0 or dice.random() < 0.8))
            first += dice.choice([0, 0, 5])
        if host == "fenced":
            free_from[pair] = max(each.stop for each in ranks if each.given == given)
    return ranks


def line_of(rank, pid):
    second = rank.stop if rank.has_end else rank.start - 1
    time = datetime.datetime(2026, 3, 1) + datetime.timedelta(seconds=second)
    uuid, seconds = f"GPU-{rank.gpu}", rank.stop - rank.start
    end = {"seconds": seconds, "usage": [{"uuid": uuid, "busy_percent": busy_of(rank.gpu),
                                          "energy_joules": 3600 * seconds}]}
    return {"host": rank.host, "pid": pid, "launcher": "slurm", "launch": rank.job, "local_rank": rank.rank,
            **{name: getattr(rank, name) for name in ("job", "attempt", "user", "account", "program", "rank")},
            "gpus": [{"index": rank.given.index(rank.gpu), "uuid": uuid}], "node_gpus": len(rank.given),
            "time": f"{time.isoformat()}Z", "event": "end" if rank.has_end else "start",
            **(end if rank.has_end else {})}


def model(ranks):
    """For each rank's place in the list, its seconds: used, busy and unused."""
    used, busy, idle, jobs = Counter(), Counter(), Counter(), {}
    for place, rank in enumerate(ranks):
        rank.place = place
        jobs.setdefault((rank.job.split(".")[0], rank.attempt), []).append(rank)
    ended = [rank for rank in ranks if rank.has_end]
    extents = {job: (min(rank.start for rank in own if rank.has_end), max(rank.stop for rank in own if rank.has_end))
               for job, own in jobs.items()}
    for gpu, second in itertools.product(range(8), range(2 * LENGTH)):
        users = {(rank.job, rank.attempt, rank.program): rank for rank in ended
                 if rank.gpu == gpu and rank.start <= second < rank.stop}
        for rank in users.values():
            used[rank.place] += 1 / len(users)
            busy[rank.place] += busy_of(gpu) / 100 / len(users)
        holders = [job for job, own in jobs.items() if gpu in own[0].given and second in range(*extents[job])]
        arrivals = [rank.start for rank in ended if rank.gpu == gpu] + [
            extents[job][0] for job, own in jobs.items() if gpu in own[0].given]
        may_be_there = any(
            rank.gpu == gpu and not rank.has_end and (job in holders or (
                rank.start <= second and not any(rank.start < arrival <= second for arrival in arrivals)))
            for job, own in jobs.items() for rank in own)
        for job in holders if not users and not may_be_there else []:
            idle[job] += 1 / len(holders)
    unused = {rank.place: idle[job] * used[rank.place] / sum(used[each.place] for each in own)
              for job, own in jobs.items() for rank in own}
    return used, busy, unused


@pytest.mark.parametrize("seed", range(12))
def test_every_sum_is_what_the_seconds_add_up_to(node, seed):
    dice = random.Random(seed)
    ranks = make_ranks(dice)
    lines = [json.dumps(line_of(rank, pid)) + "\n" for pid, rank in enumerate(ranks)]
    dice.shuffle(lines)
    parts = model(ranks)
    for by in GROUPS:
        rows = node.summary("".join(lines), "--json", "--by", by).warned(times=0).reports
        assert len(rows) == len({(getattr(rank, by), by == "job" and rank.attempt) for rank in ranks})
        for row in rows:
            own = [rank for rank in ranks
                   if getattr(rank, by) == row[by] and row.get("attempt", rank.attempt) == rank.attempt]
            used, busy, unused = (sum(part[rank.place] for rank in own) for part in parts)
            assert [3600 * row["gpu_hours"], 3600 * row["unused_gpu_hours"], row["busy_percent"],
                    1000 * row["energy_kwh"]] == pytest.approx(
                [used + unused, unused, 100 * busy / (used + unused), used], abs=0.06), (by, row)
