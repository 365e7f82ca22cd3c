"""MPS on the simulated node: daemons of our own, other people's, and everything that can go wrong."""
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from cures import paste
from harness import (BUILD, COMMAND, DRIVER_FILE, LIBRARY, MPS_CONTROL, OWN_NAMESPACE, as_planned, as_rank, need,
                     only_system_mpich, processes, runtime_flags, settings, wait_until)
from waiting import looks_again
from working_jobs import FORMS, LOCAL, Job

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def keeper_and_guard(node):
    return sorted(processes(node, " mps "), key=lambda pid: parent_of(pid) in processes(node, " mps "))


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[1])


def leftovers(node):
    return list(node.env["TMPDIR"].glob("gpuaffinity-*"))


def all_is_cleared(node):
    wait_until(lambda: not processes(node))
    assert leftovers(node) == []


@pytest.fixture(autouse=True)
def with_mps(node):
    with tempfile.TemporaryDirectory(dir="/tmp") as short:  # a socket's path must fit
        node.env.update(settings(mps="auto"), PATH=f"{MPS_CONTROL.parent}:{node.env['PATH']}", SIM_GPUS=2,
                        TMPDIR=Path(short), CUDA_MPS_PIPE_DIRECTORY=None)
        yield


def clients(node):
    return len({event["pid"] for event in node.events("client")} & {event["pid"] for event in node.events("work")})


def daemons(node):
    return sorted(node.gpus("daemon").split())


def hold(node, build, local, size=4, **variables):
    return node.hold(1, build.probe(), "work", "hold", **as_rank(local, size), **variables)[0]


def release(*ranks):
    for rank in ranks:
        assert (*rank.communicate(""), rank.returncode) == ("", "", 0)


def test_the_stand_in_conforms(node, build):
    assert node.run(build.program("mps_conformance.c", DRIVER_FILE), LD_PRELOAD=None).ok().out == "conforms\n"


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("method, expected", [("mask", ["0", "1"]), ("select", ["0+1"])])
def test_ranks_that_share_a_gpu_are_clients(node, build, mpi, form, method, expected):
    Job("init check work", "").launch(node, build, mpi, form, **settings(method=method)).silent()
    assert (node.gpus("work", mpi), clients(node), daemons(node)) == ("0 1 0 1", 4, expected)
    all_is_cleared(node)


@pytest.mark.parametrize("ranks, variables, expected", [
    (2, {}, ["off", "off"]),
    (3, {}, ["started", "off", "started"]),
    (3, settings(mps="keep"), ["off"] * 3),
    (2, settings(mps="always"), ["started"] * 2),
    (3, settings(mps="always", cpu_ranks=0), ["off", "started", "started"]),
], ids=str)
def test_who_gets_a_daemon_as_planned(node, build, mpi, ranks, variables, expected):
    node.env.update(settings(report="json"), **variables)
    reports = node.launch(mpi, ranks, build.probe(mpi), "init", "work").warned(times=0).reports
    assert ([report["mps"] for report in reports], clients(node)) == (expected, expected.count("started"))
    assert node.command("plan", "-n", ranks, "--json").reports == list(map(as_planned, reports))
    all_is_cleared(node)


def test_plan_and_doctor_point_out_sharing_without_it(node, mpi):
    assert "    mps = auto" in node.command("plan", "-n", 4, **settings(mps=None)).ok().lines
    assert "started for ranks 0,2, which share GPUs (GPUAFFINITY_MPS)" in node.command("plan", "-n", 3).ok().out
    assert "    mps = auto" in node.launch(mpi, 4, COMMAND, "doctor", **settings(mps=None)).ok().lines
    missing = node.command("doctor", PATH="/nowhere")
    assert missing.status == 1 and "BROKEN MPS" in missing.out


def test_the_control_program_is_found_beside_nvidia_smi(node, build):
    shutil.copy(MPS_CONTROL, node.script("driver/nvidia-smi", "").parent)
    (node.directory / "nvidia-smi").symlink_to("driver/nvidia-smi")
    node.run(build.probe(), "work", **as_rank(0), PATH=node.directory).silent()
    assert clients(node) == 1


def test_an_ensemble_shares_one_daemon(node, build):
    script = node.script("ensemble.sh", f"for i in 1 2 3; do {build.probe()} work; done; {build.probe()} set=1 work")
    node.command("run", "--mps", "always", script, **settings(mps=None)).silent()
    assert (node.gpus("work"), clients(node), daemons(node)) == ("0 0 0 1", 4, ["0+1"])
    all_is_cleared(node)


def test_the_daemon_stays_until_the_last_rank_and_inherits_nothing(node, build):
    with open(node.write("open-file", "")) as file:
        first = node.hold(1, "taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c", f'exec "$@" 7<{file.name}',
                          "sh", build.probe(), "work", "hold", "children", **as_rank(0))[0]
    for pid in processes(node, "mps"):
        assert b"LD_PRELOAD" not in Path(f"/proc/{pid}/environ").read_bytes()
        assert os.sched_getaffinity(pid) >= os.sched_getaffinity(0) and os.getsid(pid) != first.pid
        assert file.name not in [os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()]
    assert leftovers(node)[0].stat().st_mode & 0o777 == 0o700
    second = hold(node, build, 2)
    assert first.communicate("") == ("no child\n", "")
    node.run(build.probe(), "work", **as_rank(0)).silent()
    assert (clients(node), daemons(node), node.events("quit")) == (3, ["0+1"], [])
    release(second)
    all_is_cleared(node)


@pytest.mark.parametrize("through", [[], [COMMAND, "run"]], ids=["library", "run"])
def test_programs_in_a_row_never_meet_a_daemon_that_is_quitting(node, build, through):
    script = node.script("steps", f"for i in $(seq 20); do {build.probe()} check work || exit; done")
    node.run(*through, script, **as_rank(0), SIM_MPS_QUIT_MS=50).silent()
    assert clients(node) == 20 and (not through or daemons(node) == ["0+1"])
    all_is_cleared(node)


def test_64_racing_ranks_start_one_daemon(node, build):
    """TEST_RACES sets the number of rounds."""
    for _ in range(int(os.environ.get("TEST_RACES", 3))):
        ranks = [node.start(build.probe(), "hold", "work", "system=echo; head -1 <barrier", **as_rank(local, 64))
                 for local in range(64)]
        os.mkfifo(node.directory / "barrier")
        with open(node.directory / "barrier", "r+b", buffering=0):
            assert [rank.stdout.readline() for rank in ranks] == ["holding\n"] * 64
            for rank in ranks:
                rank.stdin.close()
            assert [rank.stdout.readline() for rank in ranks] == ["\n"] * 64
            assert (daemons(node), clients(node)) == (["0+1"], 64)
            for rank in ranks:
                os.killpg(rank.pid, signal.SIGKILL)
        for rank in ranks:
            rank.wait(), rank.stdout.close(), rank.stderr.close()
        node.started.clear()
        all_is_cleared(node)
        (node.directory / "barrier").unlink()
        node.forget()


@pytest.mark.parametrize("stage", ["starting", "working"])
def test_the_rank_that_started_the_keeper_is_killed(node, build, stage):
    slow = node.script("slow/nvidia-cuda-mps-control", f'until [ -e {node.directory}/go ]; do sleep 0.01; done\n'
                                                       f'exec {MPS_CONTROL} "$@"')
    node.env["PATH"] = f"{slow.parent}:{node.env['PATH']}"
    first = node.start(build.probe(), "work", "hold", **as_rank(0))
    wait_until(lambda: processes(node, "slow/"))
    if stage == "working":
        node.write("go", "")
        assert first.stdout.readline() == "holding\n"
    second = node.start(build.probe(), "work", "hold", **as_rank(2))
    os.killpg(first.pid, signal.SIGKILL)
    node.write("go", "")
    assert second.stdout.readline() == "holding\n"
    release(second)
    assert clients(node) == (2 if stage == "working" else 1)
    all_is_cleared(node)


@pytest.mark.parametrize("loss", ["daemon", "directory"])
def test_after_a_loss_the_next_rank_gets_a_new_daemon(node, build, loss):
    first = hold(node, build, 0)
    if loss == "daemon":
        os.kill(*processes(node, "control -f")[-1:], signal.SIGKILL)
        wait_until(lambda: not processes(node, "control -f"))
    else:
        shutil.rmtree(*leftovers(node))
    node.run(build.probe(), "work", **as_rank(2)).silent()
    assert (len(daemons(node)), clients(node)) == (2, 2)
    release(first)
    all_is_cleared(node)


def test_the_keeper_is_killed(node, build):
    first = hold(node, build, 0)
    os.kill(keeper_and_guard(node)[0], signal.SIGKILL)
    node.run(build.probe(), "check", "work", **as_rank(2)).silent()
    release(first)
    all_is_cleared(node)


def test_the_next_keeper_clears_what_a_scheduler_killed(node, build):
    rank = hold(node, build, 0)
    for pid in [*reversed(keeper_and_guard(node)), *processes(node, "control -f"), rank.pid]:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not processes(node))
    assert len(leftovers(node)) == 1
    node.run(build.probe(), "work", **as_rank(0)).silent()
    all_is_cleared(node)


@pytest.mark.parametrize("variables, words", [
    ({"PATH": "/usr/bin:/bin"}, ["neither on PATH"]),
    ({"SIM_MPS_FAULT": "fail"}, ["ended at once", "'Cannot start'", "CUDA_MPS_LOG_DIRECTORY"]),
    ({"SIM_MPS_FAULT": "hang"}, ["does not answer"]),
    ({"SIM_MPS_FAULT": "refuse"}, ["serves no client"]),
], ids=["missing", "fails", "hangs", "refuses"])
def test_a_daemon_that_cannot_be_had_is_one_warning(node, build, mpi, variables, words):
    if "PATH" in variables and any(shutil.which(name) for name in ("nvidia-cuda-mps-control", "nvidia-smi")):
        variables = {"PATH": "/nowhere"}
    result = node.launch(mpi, 4, "env", *(f"{name}={value}" for name, value in variables.items()), build.probe(mpi),
                         "init", "check", "work")
    result.warned("without MPS", "mps = keep", *words)
    assert (node.gpus("work", mpi), clients(node)) == ("0 1 0 1", 0)
    all_is_cleared(node)


def test_the_log_is_kept_where_the_user_asks(node, build):
    node.run(build.probe(), "work", **as_rank(0), SIM_MPS_FAULT="fail", CUDA_MPS_LOG_DIRECTORY=node.directory).ok()
    all_is_cleared(node)
    assert "Cannot start" in next(node.directory.glob("gpuaffinity-mps-*.log")).read_text()


def test_a_daemon_that_ignores_quit_is_ended(node, build):
    node.run(build.probe(), "work", **as_rank(0), SIM_MPS_FAULT="deaf").silent()
    all_is_cleared(node)


def test_a_daemon_is_never_killed_under_a_child_that_outlives_its_rank(node, build):
    child = f"{build.probe()} work 'system=touch ready; until [ -e go ]; do sleep 0.05; done'"
    node.run(build.probe(), "work", f"system={child} >/dev/null 2>&1 & until [ -e ready ]; do sleep 0.01; done",
             **as_rank(0)).silent()
    wait_until(lambda: node.events("told-to-quit"))
    looks_again(processes(node, "helper mps")[0], 2600)  # more than it gives a daemon that hangs
    node.write("go", "")
    all_is_cleared(node)
    assert (clients(node), len(node.events("quit"))) == (2, 1)


def test_the_library_copied_alone_warns_and_goes_on(node, build):
    alone = shutil.copy(LIBRARY, node.directory)
    node.run(build.probe(), "check", "work", **as_rank(0), LD_PRELOAD=alone).warned("command is not installed")


@pytest.mark.parametrize("problem", ["long", "missing", "ro", "size=4k"])
def test_a_temporary_directory_that_will_not_do(node, build, problem):
    directory = node.env["TMPDIR"] / ("x" * 80 if problem == "long" else "x")
    if problem != "missing":
        directory.mkdir()
    if problem in ("ro", "size=4k"):
        node.wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                        f'mount -t tmpfs -o {problem} none $TMPDIR || exit; echo 2>&- >$TMPDIR/x; exec "$@"', "sh"]
        if node.run("true", TMPDIR=directory).status:
            pytest.skip("user namespaces are not allowed")
    result = node.run(build.probe(), "work", "env=CUDA_MPS_PIPE_DIRECTORY", **as_rank(0), TMPDIR=directory)
    used = Path(result.warned(times=0).out.strip().split("=")[1]).parent
    assert (used.parent, clients(node)) == (Path("/tmp"), 1)
    all_is_cleared(node)
    assert not used.exists()


def test_more_ranks_than_a_daemon_takes(node, build):
    node.env["SIM_GPUS"] = 1
    node.run(build.probe(), "check", "work", **as_rank(0, 49)).warned("at most 48", "fewer ranks")
    assert daemons(node) == []
    node.forget()
    uncounted = {"MPI_LOCALNRANKS": None, "PMI_SIZE": None}
    for local in range(49):
        node.hold(1, build.probe(), "check", "work", "hold", **{**as_rank(local), **uncounted})
    assert (clients(node), len(node.events("work"))) == (48, 49)
    node.close()
    all_is_cleared(node)


def test_a_daemon_that_other_clients_have_filled_is_explained(node, build):
    warning, = node.run(build.probe(), "work", **as_rank(0), SIM_FAIL="cuDevicePrimaryCtxRetain=808").warned(
        "no room").warnings
    paste(node, warning)
    node.run(build.probe(), "work", **as_rank(0)).silent()
    assert daemons(node) == ["0+1"]
    all_is_cleared(node)


@pytest.mark.parametrize("variables, room", [({"SIM_GENERATION": 6}, 16), ({"SIM_DRIVER_VERSION": 13010}, 60)])
def test_the_room_in_a_daemon_depends_on_the_gpu_and_the_driver(node, build, variables, room):
    node.env.update(variables, SIM_GPUS=1)
    node.run(build.probe(), "work", **as_rank(0, room)).silent()
    node.run(build.probe(), "work", **as_rank(0, room + 1)).warned(f"at most {room}")
    all_is_cleared(node)


def test_a_task_in_a_device_cgroup_of_its_own_shares_with_nobody(node, build):
    node.env.update(SIM_DENIED=0, CUDA_VISIBLE_DEVICES=0, SLURM_STEP_ID=0, SLURM_LOCALID=1, SLURM_GTIDS="0,1")
    node.run(build.probe(), "work", SLURM_TRES_BIND="gres/gpu:per_task:1").silent()
    assert (node.gpus("work"), daemons(node)) == ("1", [])


def test_the_users_choice_of_control_interface_does_not_reach_our_daemon(node, build):
    node.run(build.probe(), "work", **as_rank(0), CUDA_MPS_PROTOCOL_VERSION=3).silent()
    all_is_cleared(node)
    assert (clients(node), len(node.events("quit"))) == (1, 1)


def test_on_an_exclusive_gpu_the_next_launchs_daemon_waits_for_the_last_one(node, build):
    for job in (1, 2):
        node.run(build.probe(), "work", **as_rank(0), PBS_JOBID=job, SIM_EXCLUSIVE=0, SIM_MPS_QUIT_MS=500,
                 SIM_GPUS=1).silent()
    all_is_cleared(node)
    assert re.findall(r'"(daemon|quit)"', (node.directory / "record").read_text()) == ["daemon", "quit"] * 2


def test_in_an_ensemble_numbers_keep_their_meaning(node, build, mpi):
    node.use(mpi)
    node.env.update(settings(mps=None), SIM_GPUS=4)
    script = node.script("runs.sh", f"for gpu in 2 3 0; do CUDA_VISIBLE_DEVICES=$gpu {build.probe()} work; done\n"
                                    f"{build.probe()} list=3 work\n"
                                    f"CUDA_VISIBLE_DEVICES=3,2 {mpi.mpirun} -n 1 {build.probe(mpi)} init work")
    node.command("run", "--mps", "always", script, CUDA_VISIBLE_DEVICES="2,3").silent()
    assert (node.gpus("work"), clients(node), daemons(node)) == ("2 3 0 3 3", 4, ["2+3"])
    node.forget()
    node.command("run", "--mps", "always", "env", mpi.mpirun, "-n", 4, build.probe(mpi), "init", "set=0",
                 "work").silent()
    assert (node.gpus("work", mpi), clients(node)) == ("0 1 2 3", 4)
    all_is_cleared(node)


def test_two_jobs_of_one_user_have_a_daemon_each(node, build, mpi):
    node.use(mpi)
    wait = f"system=until [ -e {node.directory}/go ]; do sleep 0.01; done"
    jobs = [node.start(mpi.mpirun, "-n", 2, build.probe(), "work", wait, SIM_GPUS=1) for _ in range(2)]
    wait_until(lambda: clients(node) == 4)
    assert (daemons(node), len(leftovers(node))) == (["0", "0"], 2)
    node.write("go", "")
    # Hydra fails if its input closes just as the job ends.
    wait_until(lambda: None not in [job.poll() for job in jobs])
    release(*jobs)
    all_is_cleared(node)


@pytest.fixture
def public(node, build):
    """Moves the node to where another user can use it too. Returns a program."""
    need("setpriv")
    if os.geteuid():
        pytest.skip("only root can act as another user")
    place = node.env["TMPDIR"]
    place.chmod(0o1777)
    for path in (LIBRARY, COMMAND, MPS_CONTROL, *BUILD.glob("sim/*/lib*.so.1"),
                 build.program("probe.c", *runtime_flags("static"))):
        shutil.copy(path, place)
    (place / "record").touch()
    (place / "record").chmod(0o666)
    node.directory = place
    node.env.update(LD_PRELOAD=place / LIBRARY.name, LD_LIBRARY_PATH=place, SIM_RECORD=place, HOME=place, SIM_GPUS=1,
                    PATH=f"{place}:/usr/bin:/bin")
    node.wrapper = ["sh", "-c", 'umask 0; exec "$@"', "sh"]
    return place / "probe"


def test_two_users_at_once(node, public):
    ranks = [node.hold(1, *user, public, "check", "work", "hold", **as_rank(0))[0] for user in (NOBODY, [])]
    assert (clients(node), sorted(path.stat().st_uid for path in leftovers(node))) == (2, [0, 65534])
    release(*ranks)
    all_is_cleared(node)


def test_another_user_can_neither_use_the_keeper_nor_pose_as_it(node, public):
    rank = node.hold(1, public, "work", "hold", **as_rank(0))[0]
    sockets = [os.readlink(path)[8:-1] for path in Path(f"/proc/{keeper_and_guard(node)[0]}/fd").iterdir()]
    name, = {words[7][1:] for words in map(str.split, Path("/proc/net/unix").read_text().splitlines())
             if words[6] in sockets and len(words) > 7}
    start = f"import socket; s = socket.socket(socket.AF_UNIX, {int(socket.SOCK_SEQPACKET)}); name = '\\0{name}'\n"
    ask = [sys.executable, "-c", start + "s.connect(name); s.send(bytes(24)); print(len(s.recv(9999)))"]
    assert int(node.run(*ask).ok().out) > 0
    assert subprocess.run([*NOBODY, *ask], capture_output=True, cwd="/").stdout in (b"", b"0\n")
    release(rank)
    all_is_cleared(node)
    node.hold(1, *NOBODY, sys.executable, "-uc", start + "s.bind(name); s.listen(); print('holding'); input()")
    node.run(public, "check", "work", **as_rank(0)).warned("another user's process")


def test_a_daemon_that_has_quit_counts_for_nothing(node, build):
    node.env.update(settings(mps="keep"), CUDA_MPS_PIPE_DIRECTORY=node.start_daemon(None))
    node.run(MPS_CONTROL, input="quit\n")
    node.started[0].wait()
    assert (node.directory / "mps/control").exists()
    report, = node.run(build.probe(), "work", **as_rank(1), **settings(report="json")).ok().reports
    assert (node.gpus("work"), report["method"], report["mps"]) == ("1", "select", "off")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("variables", [{}, {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, settings(map="0,1,2,3"),
                                       settings(method="mask")], ids=["plain", "list", "map", "mask"])
def test_a_wrapper_with_a_daemon_for_each_gpu(node, build, mpi, form, variables):
    node.env.update(settings(report="json"), SIM_GPUS=4)
    for gpu in range(4):
        node.start_daemon(gpu, f"mps{gpu}")
    job = Job("init check work", "", wrapper=f'CUDA_MPS_PIPE_DIRECTORY={node.directory}/mps{LOCAL} exec "$@"')
    reports = job.launch(node, build, mpi, form, **variables).warned(times=0).reports
    assert (node.gpus("work", mpi), clients(node), daemons(node)) == ("0 1 2 3", 4, [])
    assert [(report["gpus"][0]["index"], report["mps"]) for report in reports] == [(gpu, "found") for gpu in range(4)]


@pytest.mark.parametrize("form", FORMS)
def test_a_program_that_picks_0_stays_cured_under_a_daemon_for_the_node(node, build, mpi, form):
    node.env.update(CUDA_MPS_PIPE_DIRECTORY=node.start_daemon(None), CUDA_VISIBLE_DEVICES="0,1")
    Job("init check set=0 work", "").launch(node, build, mpi, form).silent()
    assert (node.gpus("work", mpi), clients(node), daemons(node)) == ("0 1 0 1", 4, [])


def test_plan_and_the_report_name_the_gpus_that_a_daemon_serves(node, build):
    node.env["SIM_GPUS"] = 4
    node.env.update(CUDA_MPS_PIPE_DIRECTORY=node.start_daemon("2,3"), CUDA_VISIBLE_DEVICES="0,1")
    real = [node.command("run", "--report=json", build.probe(), "work", **as_rank(local, 2)).ok().reports[0]
            for local in (0, 1)]
    for reports in (real, node.command("plan", "-n", 2, "--json").reports):
        assert [report["gpus"][0]["index"] for report in reports] == [2, 3]
    assert node.gpus("work") == "2 3"


def test_a_daemon_started_outside_serves_ranks_in_pid_namespaces_until_the_last_has_ended(node, build):
    ranks = [node.hold(1, COMMAND, "run", *OWN_NAMESPACE, build.probe(), "work", "hold", "work", **as_rank(local, 3),
                       SIM_GPUS=1)[0] for local in range(3)]
    for rank in ranks:
        assert processes(node, MPS_CONTROL.name + " -f")
        release(rank)
    assert (daemons(node), len(node.events("work"))) == (["0"], 6)
    all_is_cleared(node)


@only_system_mpich
def test_no_daemon_is_started_where_it_would_die_with_one_ranks_pid_namespace(node, build, mpi):
    node.launch(mpi, 3, *OWN_NAMESPACE, build.probe(mpi), "init", "work", SIM_GPUS=1).warned("PID namespace", "run")
    assert (daemons(node), len(node.events("work")), leftovers(node)) == ([], 3, [])


def test_a_failure_behind_run_is_told_once(node, build):
    node.command("run", build.probe(), "work", **as_rank(0), PATH="/usr/bin:/bin").warned("without MPS")


@pytest.mark.parametrize("variables, room", [({"SIM_MIG": "0=1"}, 6), ({"CUDA_DEVICE_MAX_CONNECTIONS": 32}, 3)],
                         ids=str)
@only_system_mpich
def test_a_daemon_takes_fewer_on_mig_or_with_more_connections(node, build, mpi, variables, room):
    def launch(ranks):
        node.forget()
        return node.launch(mpi, ranks, build.probe(mpi), "init", "check", "work", "barrier", SIM_GPUS=1, **variables)
    launch(room).silent()
    assert clients(node) == room
    launch(room + 1).warned(f"at most {room}")
    assert (clients(node), len(node.events("work"))) == (0, room + 1)
