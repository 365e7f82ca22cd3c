"""A real Slurm with four simulated GPUs, in the namespaces that `make check-slurm` makes."""
import json
import os
import shlex
import subprocess
import time
from pathlib import Path

import pytest
from harness import (BUILD, COMMAND, MPS_CONTROL, ROOT, TIMEOUT, only_for, only_system_mpich, processes, settings,
                     wait_until)
from manual import follow, tasks_for
from topologies import made_up
from tuning import METRIC, PRINT_SPEED, SPEED, best_of, ways_in

SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=pmi2
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
GresTypes=gpu
KillWait=3
TaskProlog={0}/task-prolog
StateSaveLocation={0}
SlurmdSpoolDir={0}
SlurmctldPidFile={0}/slurmctld.pid
SlurmdPidFile={0}/slurmd.pid
NodeName=localhost CPUs=8 Gres=gpu:4
PartitionName=all Nodes=localhost Default=YES
"""


def set_task_prolog(directory, script):
    (directory / "task-prolog").write_text(script)
    (directory / "task-prolog").chmod(0o755)


@pytest.fixture(scope="module")
def slurm_conf(tmp_path_factory):
    assert os.environ.get("TEST_IN_NAMESPACE"), "this renames the host; start it with make check-slurm"
    directory = tmp_path_factory.mktemp("slurm")
    # Name look-ups want an address other than 127.0.0.1, and Slurm wants a device file for each GPU.
    subprocess.run("hostname localhost && ip link set lo up && ip address add 127.0.0.2/8 dev lo && "
                   "for gpu in 0 1 2 3; do mknod gpu$gpu c 1 3; done", shell=True, check=True, cwd=directory)
    (directory / "gres.conf").write_text(f"Name=gpu File={directory}/gpu[0-3]\n")
    set_task_prolog(directory, "#!/bin/sh\n")
    (directory / "slurm.conf").write_text(SLURM_CONF.format(directory))
    env = {"PATH": os.environ["PATH"], "SLURM_CONF": str(directory / "slurm.conf")}
    daemons = [subprocess.Popen([name, "-D"], env=env) for name in ("slurmctld", "slurmd")]
    try:
        deadline = time.monotonic() + 60
        while subprocess.run(["sinfo", "-ho", "%t"], env=env, capture_output=True).stdout != b"idle\n":
            assert time.monotonic() < deadline, "Slurm did not come up"
            time.sleep(0.2)
        yield env["SLURM_CONF"]
    finally:
        for daemon in daemons:
            daemon.terminate()
            daemon.wait()


@pytest.fixture(autouse=True)
def in_slurm(node, slurm_conf):
    node.env.update(SLURM_CONF=slurm_conf)
    node.run("sh", "-c", 'while [ -n "$(squeue -h)" ]; do sleep 0.1; done', timeout=30).ok()


def sbatch(node, *arguments):
    result = node.run("sbatch", "--wait", "--output", "job.out", *arguments)
    output = (node.directory / "job.out").read_text()
    assert result.status == 0, output
    return output


@pytest.mark.parametrize("flags, variables, expected", [
    (["-n6"], {}, "0 1 2 3 0 1"),
    (["-n6", "--gres=gpu:3"], settings(policy="block"), "0 0 1 1 2 2"),
    (["-n3", "--gpus-per-task=1"], settings(map="3,2,1,0"), "0 1 2"),
])
@pytest.mark.parametrize("through", [[], [COMMAND, "run"]], ids=["library", "run"])
def test_srun(node, build, through, flags, variables, expected):
    result = node.run("srun", *flags, *through, build.probe(), "work", **variables, **settings(report="json"))
    node.expect(expected, "SLURM_PROCID", before_mpi=False)
    assert [report["launcher"] for report in result.ok().reports] == ["slurm"] * len(expected.split())


def test_a_second_job_stays_inside_its_own_gpus(node, build):
    node.hold(1, "srun", "--unbuffered", "--gres=gpu:2", "sh", "-c", "echo holding; cat")
    node.run("srun", "-n3", "--gres=gpu:2", build.probe(), "work").silent()
    node.started[0].communicate("")
    node.expect("2 3 2", "SLURM_PROCID", before_mpi=False)


@pytest.mark.parametrize("through", [[], [COMMAND, "run"]], ids=["library", "run"])
@pytest.mark.parametrize("flags, expected", [
    (["-n2", "--gpus-per-task=2"], "0+1 2+3"),
    (["-n2", "--gres=gpu:4", "--gpu-bind=mask_gpu:0xc,0x3"], "2+3 0+1"),
    (["-n2", "--gres=gpu:4", "--gpu-bind=none"], "0+1+2+3 0+1+2+3"),
], ids=str)
def test_a_task_keeps_the_list_that_slurm_bound_it_to(node, build, through, flags, expected):
    node.run("srun", *flags, *through, build.probe(), "everywhere").silent()
    assert node.gpus("work", "SLURM_PROCID") == expected


def test_tasks_that_are_bound_to_the_same_list_share_it(node, build):
    together = "system=touch ready.$PPID; until [ $(ls ready.* | wc -l) = 4 ]; do sleep 0.05; done"
    node.run("srun", "-n4", "--gres=gpu:4", "--gpu-bind=mask_gpu:0x3,0xc", build.probe(), "work", together).silent()
    assert sorted(node.gpus("work").split()) == list("0123")


def test_a_job_that_a_rank_submits_stays_inside_its_own_allocation(node, build):
    node.script("next.sh", f"SIM_TAG=next srun {build.probe()} work")
    submit = "system=sbatch --quiet --output next.out -n4 --gres=gpu:1 next.sh"
    node.run("srun", "-n2", "--gres=gpu:4", node.script(
        "rank", f"[ $SLURM_PROCID = 0 ] && set -- '{submit}'\nexec {build.probe()} work \"$@\"")).ok()
    wait_until(lambda: len(node.events("work", "next")) == 4 or not node.run("squeue", "-h").out)
    assert node.gpus("work", tag="next") == "0 0 0 0"


@pytest.mark.parametrize("through", [[], [COMMAND, "run"]], ids=["library", "run"])
def test_mps(node, build, through):
    node.env.update(PATH=f"{MPS_CONTROL.parent}:{node.env['PATH']}", **settings(mps="auto", report="json"))
    together = "system=touch ready.$PPID; until [ $(ls ready.* | wc -l) = 4 ]; do sleep 0.05; done"
    reports = node.run("srun", "-n4", "--gres=gpu:2", *through, build.probe(), "work", together).warned(times=0).reports
    assert [report["mps"] for report in reports] == ["started"] * 4
    assert (node.gpus("work", "SLURM_PROCID"), node.gpus("daemon")) == ("0 1 0 1", "0+1")
    assert {event["pid"] for event in node.events("client")} >= {report["pid"] for report in reports}
    wait_until(lambda: not any(Path(f"/proc/{event['pid']}/cwd").exists() for event in node.events("daemon")))


@pytest.mark.parametrize("flags, variables", [
    (["--export=HOME"], {}), (["--export", "NONE"], {}), (["--export=NIL"], {}), ([], {"SRUN_EXPORT_ENV": "NONE"}),
    (["--job-name", "test", "--export=NONE"], {})], ids=str)
def test_run_gets_past_an_export_list(node, build, flags, variables):
    on_node = [f"{name}={node.env[name]}" for name in ("SIM_RECORD", "LD_LIBRARY_PATH")]
    node.command("run", "--map", "3,1", "srun", *flags, "-n2", "/usr/bin/env", *on_node, build.probe(), "work",
                 **variables).silent()
    node.expect("3 1", "SLURM_PROCID", before_mpi=False)


@pytest.mark.parametrize("ignored", ["", "trap '' TERM;"], ids=["ends", "ignores-sigterm"])
def test_the_line_of_usage_survives_the_time_limit(node, build, ignored):
    """The limit is cut to nothing once the ranks work, and Slurm enforces it at its next look."""
    job = node.start("srun", "-n2", "--gres=gpu:2", "--time=10", "sh", "-c", f'{ignored} exec "$0" work pause=600000',
                     build.probe(), **settings(usage="yes", report="json", report_file="report"))
    wait_until(lambda: len(node.events("work")) == 2)
    node.run("sh", "-c", "scontrol update job=$(squeue -ho %i) EndTime=now+1").ok()
    job.wait(TIMEOUT)  # srun may leave before the tasks do, with any status
    wait_until(lambda: not processes(node, "helper") and not processes(node, "pause="))
    number = json.loads((node.directory / "report").read_text().splitlines()[0])["job"]
    wait_until(lambda: "JobState=TIMEOUT" in node.run("scontrol", "show", "job", number.split(".")[0]).out)
    ends = [line for line in map(json.loads, (node.directory / "report").read_text().splitlines()) if "ended" in line]
    assert sorted((end["rank"], end["ended"], end["usage"][0]["busy_percent"]) for end in ends) == [
        (0, "killed", 60), (1, "killed", 60)]


def test_the_batch_script_is_no_rank(node, build):
    assert sbatch(node, "-n2", "--gres=gpu:3", "--wrap", f"{build.probe()} count") == "count 3\n"


def test_mpirun_inside_sbatch(node, build, mpi):
    node.use(mpi)
    node.env["SIM_MPI"] = "asks"
    assert sbatch(node, "-n4", "--gres=gpu:2", "--wrap", f"mpirun -n 4 {build.probe(mpi)} init work") == ""
    node.expect("0 1 0 1", mpi)


@pytest.fixture
def tune(node, with_mps_control):
    """The start of a line, on a node that has more cores than Slurm grants."""
    node.env.update(LD_PRELOAD=None, HWLOC_THISSYSTEM=0,
                    HWLOC_XMLFILE=node.write("node.xml", made_up([], sockets=1, cores=32)))
    node.script("speed", SPEED)
    return [COMMAND, "tune", "--cpus", "keep", "--threads", "keep", *METRIC]


@pytest.mark.parametrize("through", [[], [COMMAND, "run"]], ids=["library", "run"])
def test_tune_in_front_of_srun(node, build, tune, through):
    shown = node.run(*tune, "--ranks", "2,4", "srun", "-n", "{ranks}", "--gres=gpu:2", *through, build.probe(), "work",
                     PRINT_SPEED).ok().out
    assert "Best: 4 ranks, mps = auto." in shown and "[program probe]" in shown and "failed" not in shown
    assert processes(node) == []


def test_tune_inside_a_job_goes_by_its_gpus_and_cores(node, build, mpi, tune):
    node.use(mpi)
    launcher = "mpirun" if mpi.is_open_mpi else "srun"
    line = [*tune, "--json", launcher, "-n", "{ranks}", build.probe(mpi), "init", "work", "barrier", PRINT_SPEED]
    ways = ways_in(sbatch(node, "-n4", "--gres=gpu:2", "--wrap", shlex.join(map(str, line))))
    assert {way["ranks"] for way in ways} == {2, 4} and not any(way["failed"] for way in ways)
    assert best_of(ways) == (4, {"mps": "auto"})
    assert {event["gpu"] for event in node.events("work")} == {"0", "1"}


def test_the_shipped_job_script(node, build):
    node.env.update(LD_PRELOAD=None, PATH=f"{BUILD}:{node.env['PATH']}")
    assert "4 ranks on 1 node" in sbatch(node, ROOT / "conf/jobs/slurm.sh", build.probe(), "work", "pause=500")
    assert node.command("summary", *node.directory.glob("gpuaffinity-*.json")).ok().lines[-1] == "Nothing is wrong."
    node.expect("0 1 2 3", "SLURM_PROCID", before_mpi=False)


def test_a_site_that_preloads_from_its_task_prolog(node, build, site, slurm_conf, request):
    def gpus(*before, **variables):
        node.forget()
        node.run("srun", "-n3", *before, build.probe(), "work", **variables).silent()
        return node.gpus("work", "SLURM_PROCID")

    directory, library = Path(slurm_conf).parent, node.env.pop("LD_PRELOAD")
    request.addfinalizer(lambda: set_task_prolog(directory, "#!/bin/sh\n"))
    set_task_prolog(directory, (ROOT / "conf/jobs/task-prolog.sh").read_text().replace(
        "/usr/local/lib/libgpuaffinity.so", str(library)))
    site(f"enable = observe\nreport-file = {node.directory}/spool.json")
    assert (gpus(), gpus("bin/gpuaffinity", "run")) == ("0 0 0", "0 1 2")
    assert [json.loads(line)["enable"] for line in (node.directory / "spool.json").read_text().splitlines()] == [
        "observe"] * 3 + ["yes"] * 3
    site("enable = yes", "on.conf")
    assert gpus() == gpus("--export=LD_LIBRARY_PATH,SIM_RECORD") == "0 1 2"
    assert node.run("srun", "printenv", "LD_PRELOAD", LD_PRELOAD="libm.so.6").out == f"{library}:libm.so.6\n"
    site("enable = no", "zz-off.conf")
    assert gpus() == gpus("bin/gpuaffinity", "run") == "0 0 0"


@only_for(lambda mpi: not mpi.is_open_mpi)  # Debian's Open MPI has no PMI-2 client
def test_mpi_under_srun_and_one_rank_at_fault_stops_the_step(node, build, mpi):
    node.use(mpi)
    node.run("srun", "-n3", build.probe(mpi), "init", "work").silent()
    node.expect("0 1 2", "SLURM_PROCID")
    faulty = node.script("faulty", f'[ $SLURM_PROCID = 1 ] && export GPUAFFINITY_MAP=x\nexec {build.probe(mpi)} init')
    result = node.run("srun", "-n3", faulty, timeout=30)
    assert result.status != 0 and "rank 1: error: GPUAFFINITY_MAP" in result.err


@only_system_mpich
@pytest.mark.parametrize("task", tasks_for("slurm"))
def test_the_manual(node, mpi, task):
    follow(node, mpi, task)
