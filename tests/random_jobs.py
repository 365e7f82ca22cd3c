"""Random jobs for the probe on a node with four GPUs, with what their programs believe as they go."""
import random
from dataclasses import dataclass, field

GPUS = 4
ZEROS = (0,) * 8
# Ways to choose a device and work there. Those on threads of their own leave the first thread as it was.
CHOICES = ["set={} work", "second=set={} second=work", "set={} second=work", "retain={}", "push={}", "create={}",
           "aside=set={}+work", "aside=retain={}", "together=set={}+work"]
QUESTIONS = ["device", "second=device", "aside=device"]
WORK = ["work", "second=work", "pointer", "second=pointer", "work driver_device", "work active=current", "aside=work",
        "work prefetch=current", "aside=second=pointer"]


@dataclass
class Step:
    text: str
    devices: tuple = None  # the one that each rank names

    def words(self):
        return self.text.format(",".join(map(str, self.devices or ()))).split()


@dataclass
class RandomJob:
    ranks: int
    is_interpreter: bool
    runtime: str
    variables: dict
    order: tuple  # the program's own, or None where it only ever names device 0
    steps: list = field(default_factory=list)

    def words(self):
        return [word for step in self.steps for word in step.words()]

    def __str__(self):
        return f"{self.ranks} ranks of {'python3' if self.is_interpreter else 'probe'} {self.runtime} " \
               f"{self.variables}: {' '.join(self.words())}"


def even_order(dice, ranks):
    """Some ranks may be on their own GPU, and any on device 0."""
    if dice.random() < 0.25:
        return tuple(rank % GPUS for rank in range(ranks))
    devices = dice.sample(range(GPUS), GPUS)
    order = [devices[rank % GPUS] for rank in range(ranks)]
    return tuple(sorted(order) if dice.random() < 0.3 else dice.sample(order, ranks))


def hold_back(dice, job):
    """Cuts the steps up by barriers. In each part some ranks may wait, at any step, for another to get further."""
    parts = [[]]
    for step in job.steps:
        parts[-1].append(step)
        if dice.random() < 0.15:
            parts.append([])
    job.steps = []
    for number, part in enumerate(parts):
        if part and dice.random() < 0.6:
            leader, *others = dice.sample(range(job.ranks), job.ranks)
            held = "".join(map(str, others[:dice.choice([1, len(others), dice.randint(1, len(others))])]))
            start = dice.randrange(len(part))
            part.insert(dice.randint(start + 1, len(part)), Step(f"{leader}:tell={number}"))
            part.insert(start, Step(f"{held}:await={number}"))
        job.steps += [*part, Step(f"meet={number}")]


def random_job(seed):
    dice = random.Random(seed)
    ranks = dice.choice([2, 2, 3, 4, 4, 4, 6, 8])
    is_exclusive = ranks <= GPUS and dice.random() < 0.25
    job = RandomJob(ranks, dice.random() < 0.35, dice.choice(["static", "11.0", "13"]),
                    {"SIM_MPI": dice.choice([None, "asks"]), "SIM_EXCLUSIVE": "0,1,2,3" if is_exclusive else None},
                    even_order(dice, ranks) if dice.random() < 0.6 else None)
    zeros, order = ZEROS[:ranks], job.order or ZEROS[:ranks]

    def some(texts, most, devices=None):
        return [Step(dice.choice(texts), devices) for _ in range(dice.randint(0, most))]

    job.steps += some([*QUESTIONS, "reset"], 2)
    # On exclusive GPUs, what the ranks all do on one device fails without us.
    if not (is_exclusive and job.order):
        job.steps += dice.choice([[], [], [Step(dice.choice(WORK))], [Step(dice.choice(CHOICES), zeros)],
                                  [Step("visit")] if job.order else [Step("save set=current work")],
                                  [] if is_exclusive else [Step("save set={} work set=saved", order)]])
    if job.order or dice.random() < 0.8:
        job.steps += [Step(dice.choice(CHOICES[:6]), order), *some(CHOICES, 1, order)]
    job.steps += some(QUESTIONS + [text for text in WORK if "aside" not in text or not (is_exclusive and job.order)], 3)
    if job.order and not is_exclusive and dice.random() < 0.25:
        job.steps += [Step(dice.choice(CHOICES), zeros), *some(QUESTIONS + WORK, 1), Step("set={}", order)]
    job.steps.append(Step("work"))
    hold_back(dice, job)
    # MPI's start is a barrier of its own, so it comes first or after one.
    starts = [0, 0, 0, *(place + 1 for place, step in enumerate(job.steps) if step.text.startswith("meet"))]
    job.steps.insert(dice.choice(starts), Step("init"))
    return job


@dataclass
class Thread:
    device: int = None  # the number that it is on, once it has chosen one or worked
    is_named: bool = False
    saved: int = None


class Rank:
    """Follows a rank's steps by the manual's rules. It keeps the device that the program takes each allocation to be
    on, and the number that it is told at each question."""

    def __init__(self, job, rank):
        self.rank, self.own, self.hears_own = rank, rank % GPUS, not job.is_interpreter
        self.allocations, self.answers, self.requests, self.chosen = [], [], [], set()
        self.has_heard_own = self.has_handed_back = self.worked_first = False
        self.take(job.words(), Thread())

    def device_of(self, thread):
        return thread.device if thread.device is not None else min(self.chosen) if len(self.chosen) == 1 else 0

    def hear(self, thread):
        if thread.is_named or self.requests or not self.hears_own:
            return self.device_of(thread)
        self.has_heard_own = True
        return self.own

    def name(self, thread, device, is_for_good=True):
        thread.device, thread.is_named = device, True
        if device and device == self.own and self.has_heard_own and not any(self.requests):
            self.has_handed_back = True
            self.worked_first |= not self.requests
            return
        self.requests.append(device)
        self.chosen |= {device} if is_for_good else set()

    def take(self, words, thread):
        for word in words:
            step, _, value = word.removeprefix("second=").partition("=")
            if step in ("aside", "together"):
                for _ in range(1 if step == "aside" else 4):
                    self.take(value.split("+"), Thread())
            elif step == "visit":
                for device in range(GPUS):
                    self.name(thread, device)
            elif step == "save":
                thread.saved = self.hear(thread)
            elif step == "set" and value in ("saved", "current"):
                self.name(thread, thread.saved)
            elif step in ("set", "retain", "push", "create"):
                self.name(thread, int(value.split(",")[self.rank]), step != "push")
            if step in ("work", "pointer", "retain", "push", "create"):
                self.worked_first |= not self.requests
                thread.device = self.device_of(thread)
                self.allocations.append(thread.device)
            if step in ("device", "driver_device", "pointer", "active", "prefetch"):
                number = self.hear(thread)
                self.answers += [] if step == "prefetch" else [number]
