"""Every cure is taken from real output and followed. Then the job is run again, and the problem must be gone."""
import os
import re
from dataclasses import dataclass, field, replace

import pytest
from cures import blocks_of, cures_in, paste, undoes
from harness import COMMAND, ROOT, need, need_locality, only_system_mpich, settings
from source_tree import make
from topologies import addresses, made_up
from working_jobs import JOBS

pytestmark = pytest.mark.usefixtures("with_summary", "with_mps_control")


@dataclass
class Case:
    code: str
    config: str = ""
    steps: str = "init work"
    ranks: int = 2
    variables: dict = field(default_factory=dict)
    flags: dict = field(default_factory=dict)
    runtime: str = "static"
    on_core_0: bool = False  # of a node that is wired in reverse
    prefix: tuple = ()
    link: tuple = ()  # sources in tests/programs, as libraries
    advice: str = None  # where the cure is a sentence: its words, and the case's members that follow them
    followed: dict = None

    def run(self, node, build, mpi, judge=None):
        """The job's result, with a report, or what `doctor` says of it."""
        node.use(mpi)
        flags = [word for pair in self.flags.items() for word in pair]
        prefix = ["taskset", "-c", 0] * self.on_core_0 + list(self.prefix)
        linked = [word for source in self.link for word in ("-Wl,--no-as-needed", build.library(source))]
        program = [build.probe(mpi, self.runtime, *linked), *self.steps.split()]
        if judge == "doctor":
            return node.command("run", *flags, mpi.mpirun, "-n", self.ranks, *prefix, COMMAND, "doctor", *program)
        return node.command("run", "--report=json", *flags, mpi.mpirun, "-n", self.ranks, *prefix, *program)

    def set_up(self, node):
        node.write(".config/gpuaffinity.conf", self.config + "\n[host elsewhere]\n")
        node.env.update(self.variables)
        if self.on_core_0:
            need_locality()
            if not {0, 1} <= os.sched_getaffinity(0):
                pytest.skip("CPUs 0 and 1 are not both available")
            node.env.update(SIM_GPUS=2, SIM_PCI=addresses(2), HWLOC_XMLFILE=node.write(
                "node.xml", made_up([1, 0], [(0, "ib")], cores=1, threads=1)))
        return replace(self, flags=dict(self.flags))

    def follow(self, node, text):
        """The case after the cure, and the lines that were pasted."""
        if not self.advice:
            return self, paste(node, text, self.flags)
        assert self.advice in " ".join(text.split())
        node.env.update(self.followed.get("variables", {}))
        return replace(self, **self.followed), []


def changing(**variables):
    return {"variables": variables}


UNLIKE = {"SIM_LAST_IS_FASTEST": 1}
FINDINGS = [
    Case("idle-gpus", "enable = observe", ranks=4),
    Case("idle-gpus", flags={"--enable": "observe"}),
    Case("idle-gpus", "map = 0"),
    Case("idle-gpus", variables=settings(map="1,1")),
    Case("idle-gpus", "context = lazy", "init set=0 work", 3, UNLIKE),
    Case("idle-gpus", "gpus-per-rank = 3"),
    Case("idle-gpus", steps="init check set=1 work", runtime="13", variables={"SIM_MPI": "asks"}),
    Case("idle-gpus", "enable = observe", "init check set=1 work", runtime="13"),
    Case("idle-gpus", steps="init check set=1 work", advice="pick device", followed={"steps": "init set=local work"}),
    Case("moved", steps="init set=0 work", variables={**UNLIKE, "SIM_MPI": "asks"}),
    Case("moved", steps="init check set=reversed work", variables={"SIM_MPI": "asks"}),
    Case("no-context", "enable = observe", "init check set=local work"),
    Case("shared-without-mps", ranks=5),
    Case("shared-cores", on_core_0=True),
    Case("far", on_core_0=True),
    Case("missing-ranks", prefix=("sh", "-c", '[ "$PMI_RANK$OMPI_COMM_WORLD_RANK" = 0 ] || $DROP; exec "$@"', "sh"),
         variables={"DROP": "unset LD_PRELOAD"}, advice="gpuaffinity run mpirun", followed=changing(DROP=":")),
]
DOCTORS_FINDINGS = [
    Case("hidden-gpus", variables={"CUDA_VISIBLE_DEVICES": 0}, advice="unset CUDA_VISIBLE_DEVICES",
         followed=changing(CUDA_VISIBLE_DEVICES=None)),
    Case("busy-gpu", variables={"SIM_BUSY": 1}),
    Case("crowded-threads", variables={"OMP_NUM_THREADS": 4096}, on_core_0=True, advice="OMP_NUM_THREADS=1",
         followed=changing(OMP_NUM_THREADS=1)),
]
REFUSING = ("strace", "-f", "-o", "/dev/null", "-e")
WARNINGS = [
    Case("moved", steps="init check set=reversed work", variables={"SIM_MPI": "asks"}),
    Case("refused", "method = mask", "init check set=local work"),
    Case("refused", "policy = block", "init check insist=4 work", 8, prefix=(COMMAND, "run", "env")),
    Case("late-order", steps="init set=0 work barrier set=reversed work", ranks=4),
    Case("forked", steps="init fork_to=work"),
    Case("unlike-gpus", steps="init set=0 work", variables=UNLIKE),
    Case("exclusive-taken", steps="init work barrier", ranks=6, variables={"SIM_EXCLUSIVE": "0,1,2,3"}),
    Case("list-too-late", "method = mask", "init list=3 work"),
    Case("list-too-late", steps="init list=3,2 set=1 work", ranks=1),
    Case("exclusive-taken", "policy = first-free", "init work barrier", 5, {"SIM_EXCLUSIVE": "0,1,2,3"}),
    Case("driver-failed", steps="init", variables={"SIM_FAIL": "cuDevicePrimaryCtxRetain=2"}),
    Case("cannot-select", "method = select", variables={"SIM_MIG": "0=2"}),
    Case("mps-failed", "mps = always", variables={"SIM_MPS_FAULT": "fail"}),
    Case("nic-overridden", "nic = mlx5_0", variables={"UCX_NET_DEVICES": "all"}, on_core_0=True),
    Case("bind-failed", "memory = 0", prefix=(*REFUSING, "inject=set_mempolicy:error=EPERM"), on_core_0=True),
    Case("claim-failed", "policy = first-free", "work", prefix=(*REFUSING, "inject=bind:error=EPERM")),
    Case("flag-dropped", flags={"--map": "0,1"}, prefix=("env", "CUDA_VISIBLE_DEVICES=2"), advice="see all of the job",
         followed={"prefix": ()}),
    Case("unknown-variable", variables={"GPUAFFINITY_POLCY": "block"}, advice="did you mean GPUAFFINITY_POLICY",
         followed=changing(GPUAFFINITY_POLCY=None, GPUAFFINITY_POLICY="block")),
    Case("bad-rank-variable", "local-rank-var = MINE", variables={"MINE": "x"}, advice="unset it",
         followed=changing(MINE=None)),
    Case("odd-hosts", "[host gpu[16-01]]", advice="write hosts as in", followed={"prefix": (
        "sh", "-c", 'sed -i s/16-01/01-16/ .config/gpuaffinity.conf; exec "$@"', "sh")}),
    Case("repeated-gpu", variables={"CUDA_VISIBLE_DEVICES": "1,1,2"}, advice="name each GPU once",
         followed=changing(CUDA_VISIBLE_DEVICES="1,2")),
    Case("cannot-mask", "method = mask", variables={"SIM_FAIL": "nvmlInit_v2=12"}, advice="set CUDA_VISIBLE_DEVICES",
         followed=changing(CUDA_VISIBLE_DEVICES="0,1")),
    Case("too-late", link=("hidden_start.c",), advice="start each rank with 'gpuaffinity run'",
         followed={"prefix": (COMMAND, "run")}),
    Case("openmp-places", "cpus = near", variables={"OMP_PROC_BIND": "true"}, on_core_0=True,
         advice="start each rank with 'gpuaffinity run'", followed={"prefix": (COMMAND, "run")}),
    Case("report-file", flags={"--report-file": "absent/report"}, advice="name a file in a directory",
         followed={"flags": {"--report-file": "report"}}),
    Case("unreadable-file", variables={"XDG_CONFIG_HOME": "/proc/self/cwd/odd"}, advice="make it a readable file",
         followed={"prefix": ("sh", "-c", 'rm -rf odd/*; exec "$@"', "sh")}),
]
# Only the node's administrators, or another way to install, can mend these.
INCURABLE = {"library-load", "nvml-failed", "gpu-lost", "no-locality"}
PROVEN_ELSEWHERE = {"not-forwarded": "test_forwarding.py", "mps-full": "test_mps.py", "usage-failed": "test_usage.py",
                    "unused-gpus": "test_hours.py", "room-left": "test_hours.py", "stray-context": "test_status.py",
                    **dict.fromkeys(["failed", "uneven", "barely-used"], "test_hours.py"),
                    "pool-too-large": "test_pools.py", "one-place": "test_pools.py",
                    "memory-unknown": "test_gpu_memory.py", "openmp-threads": "test_threads.py",
                    **dict.fromkeys(["wrong-gpu", "no-ipc", "slow-link", "wrong-bytes", "rank-failed"],
                                    "test_selftest.py")}


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.code for case in cases])


def summary_of(node, result, *flags):
    return node.summary(result.err, *flags, **settings(map=None)).ok().out


def test_each_finding_and_warning_has_a_case():
    findings = re.findall(r'\[FOUND_\w+\] =\s+\{"([a-z-]+)"', (ROOT / "launcher/findings/finding.c").read_text())
    source = "".join(path.read_text() for top in ("shim", "launcher") for path in (ROOT / top).rglob("*.c"))
    warnings = re.findall(r'diagnostics_(?:warn|prescribe|advise)\(\s*[^,]+,\s*\w+,\s*"([a-z-]+)"', source)
    assert len(findings) > 9 and set(findings) <= {case.code for case in FINDINGS + DOCTORS_FINDINGS} | {
        *PROVEN_ELSEWHERE}
    assert len(warnings) > 20 and set(warnings) <= {case.code for case in WARNINGS} | INCURABLE | {*PROVEN_ELSEWHERE}


@each(FINDINGS)
def test_a_finding_of_summary(node, build, mpi, case):
    case = case.set_up(node)
    case, pasted = case.follow(node, blocks_of(summary_of(node, case.run(node, build, mpi).ok()))[case.code])
    result = case.run(node, build, mpi).warned(times=0)
    after = summary_of(node, result)
    assert not result.out and case.code not in blocks_of(after) and not undoes(pasted, after)


@only_system_mpich
@each(DOCTORS_FINDINGS + [case for case in FINDINGS if case.steps == "init work" and not case.advice
                          and "observe" not in f"{case.config}{case.flags}"])
def test_a_finding_of_doctor(node, build, mpi, case):
    case = case.set_up(node)
    case, pasted = case.follow(node, blocks_of(case.run(node, build, mpi, "doctor").ok().out)[case.code])
    after = case.run(node, build, mpi, "doctor").ok().out
    assert case.code not in blocks_of(after) and not undoes(pasted, after)
    assert not case.run(node, build, mpi).warned(times=0).out


@only_system_mpich
@each(WARNINGS)
def test_a_warning(node, build, mpi, case):
    need(*case.prefix[:1])
    (node.directory / "odd/gpuaffinity.conf").mkdir(parents=True)
    case = case.set_up(node)
    before = case.run(node, build, mpi)
    comes_after_report = "refused too-late report-file list-too-late moved unlike-gpus late-order forked".split()
    # With no claim to tell it beforehand, a rank learns of that only as it works.
    comes_after_report += ["exclusive-taken"] * (not case.config)
    assert before.warnings and (case.code in comes_after_report or
                                any(case.code in report["codes"] for report in before.reports)), before.err
    case, pasted = case.follow(node, "\n".join(before.warnings))
    result = case.run(node, build, mpi).warned(times=0)
    assert not result.out and not undoes(pasted, summary_of(node, result))


@only_system_mpich
@pytest.mark.parametrize("start", ["observe", "yes"])
@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_following_all_advice_leaves_each_habit_right(node, build, mpi, job, start):
    """A user pastes what the job or its summary says, until nothing more is offered."""
    node.write(".config/gpuaffinity.conf", f"enable = {start}\nreport = json\n")
    node.env.update(job.variables)
    job, pasted = replace(job, variables={}), []
    for _ in range(3):
        result = job.launch(node, build, mpi, "preload")
        assert result.status == 0, result.err
        advice = result.warnings[0] if result.warnings else summary_of(node, result)
        assert not undoes(pasted, advice)
        if not cures_in(advice):
            break
        pasted += paste(node, next(block for block in [*blocks_of(advice).values(), advice] if cures_in(block)))
    assert not cures_in(advice) and not result.warnings and not result.out
    assert node.gpus("work", mpi) in (job.right, job.without)
    assert len(set(node.gpus("work", mpi).split())) >= len(set(job.without.split()))


@only_system_mpich
def test_the_roll_out_of_the_manual_on_an_installed_tree(node, build, mpi, built_source):
    need("modulecmd")
    root, spool = node.directory / "opt", node.directory / "spool"
    make("install", f"PREFIX={root}", "DESTDIR=/", cwd=built_source)
    spool.mkdir(0o1733)
    node.write("opt/etc/gpuaffinity.conf.d/site-wide-preload.conf", (
        root / "share/doc/gpuaffinity/conf/examples/site-wide-preload.conf").read_text().replace(
            "/var/spool/gpuaffinity", str(spool)))
    node.write("opt/etc/gpuaffinity.preload", "")
    node.wrapper = ["sh", "-c", 'eval "$(modulecmd sh load gpuaffinity)" && exec "$@"', "sh"]
    node.env.update(MODULEPATH=root / "share/modulefiles", LD_PRELOAD=None)
    jobs = {"crowds": "init check work", "picks": "init check set=local work", "zero": "init check set=0 work"}

    def day():
        for name, steps in jobs.items():
            node.forget()
            node.launch(mpi, 4, node.write(name, build.probe(mpi, "static").read_bytes(), 0o755),
                        *steps.split()).silent()
            yield node.gpus("work", mpi), node.gpus("mpi", mpi)

    assert [work for work, _ in day()] == ["0 0 0 0", "0 1 2 3", "0 0 0 0"]
    paste(node, node.run("gpuaffinity", "summary", "--by", "program", spool).ok().out)
    assert not cures_in(node.run("gpuaffinity", "summary", "--by", "program", spool).ok().out)
    for report in spool.iterdir():
        report.unlink()
    assert list(day()) == [("0 1 2 3", "0 1 2 3")] * 3
    assert not cures_in(node.run("gpuaffinity", "summary", "--strict", "--by", "program", spool).ok().out)


@only_system_mpich
@pytest.mark.parametrize("ranks", [2, 4])
@pytest.mark.parametrize("runtime", ["static", "13"])
def test_ranks_that_all_pick_device_1_are_not_told_to_be_lazy(node, build, mpi, ranks, runtime):
    case = Case("moved", steps="init check set=1 work", ranks=ranks, runtime=runtime, variables={"SIM_MPI": "asks"})
    result = case.set_up(node).run(node, build, mpi).warned("pick device")
    assert "lazy" not in result.warnings[0] + summary_of(node, result)
    assert bool(cures_in(result.warnings[0])) == (runtime == "13")
    if runtime == "13":
        paste(node, result.warnings[0])
        node.forget()
        case.run(node, build, mpi).warned(times=0)
        assert len(set(node.gpus("work").split())) == ranks


@only_system_mpich
@pytest.mark.parametrize("source", ["warning", "verdict"])
def test_peer_access_on_exclusive_gpus_names_the_mode_and_mps(node, build, mpi, source):
    case = Case("failed", "usage = yes", "init check set=local work barrier enable=next", 4,
                {"SIM_EXCLUSIVE": "0,1,2,3"}).set_up(node)
    result = case.run(node, build, mpi)
    said = result.warnings[0] if source == "warning" else result.err[result.err.index("failed (first"):]
    assert result.status and "exclusive mode" in said and "mps = always" in paste(node, said)
    case.run(node, build, mpi).warned(times=0)


def test_ranks_that_visit_every_gpu_and_then_crowd_device_0(node, build, mpi):
    """In a file, since Open MPI may tear the lines that come in a burst on standard error."""
    case = Case("idle-gpus", steps="init check open set=0 work", ranks=4, flags={"--report-file": "job"}).set_up(node)
    case.run(node, build, mpi).ok()
    paste(node, blocks_of(node.command("summary", "job").warned(times=0).out)["idle-gpus"])
    node.forget()
    case.run(node, build, mpi).silent()
    assert node.gpus("work", mpi) == "0 1 2 3"
