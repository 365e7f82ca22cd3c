"""A program that picks is left alone, and a rank is moved from device 0 only on proof. Events hold ranks back."""
import contextlib
import os
from pathlib import Path

import pytest
from harness import as_rank, need, only_system_mpich, processes, settings, wait_until
from working_jobs import SPREAD, Job

EXCLUSIVE = {"SIM_EXCLUSIVE": "0,1,2,3"}
COMPILED_OR_NOT = pytest.mark.parametrize("name", ["probe", "python3"])


@pytest.fixture
def launch(node, build, mpi):
    """Returns each rank's GPUs, and expects silence."""
    def run(steps, ranks=4, name="probe", runtime="static", form="preload", **variables):
        Job(f"check {steps}", "", ranks=ranks, name=name, runtime=runtime).launch(
            node, build, mpi, form, **variables).silent()
        return node.gpus("work", mpi)
    return run


@only_system_mpich
@COMPILED_OR_NOT
def test_after_a_pick_device_0_is_the_real_one(node, mpi, launch, name):
    assert launch("init set=local work 123:enable=0 set=0 work", name=name) == "0 1+0 2+0 3+0"
    assert node.gpus("peer", mpi) == "0 0 0"


@only_system_mpich
@pytest.mark.parametrize("steps", ["set=local work", "work", "set=0 work"])
def test_mpi_reaches_the_real_device_0_and_moves_nobody(node, build, mpi, launch, steps):
    mpich = build.probe_library("13", name="libmpi_gpu.so")
    receives = "library=save library=set=0 library=work library=set=saved"
    assert launch(f"init {steps} {receives} work", runtime="13", PROBE_LIBRARY=mpich) == "0 1+0 2+0 3+0"
    assert [event["gpu"] for event in node.events("work") if event["PMI_RANK"] == "2"] == ["2", "0", "2"]


@only_system_mpich
@COMPILED_OR_NOT
def test_ranks_that_pick_in_turns_keep_their_order(launch, name):
    assert launch("init 1:set=0 meet=a 0:set=3 meet=b 2:set=1 work", 3, name) == "3 0 1"


@only_system_mpich
@pytest.mark.parametrize("variables", [{}, EXCLUSIVE], ids=str)
def test_a_rank_keeps_device_0_however_late_its_peer_picks(launch, variables):
    assert launch("init 0:await=done set=1,0 work 1:tell=done meet=end", 2, **variables) == "1 0"


@only_system_mpich
def test_a_pick_counts_for_as_long_as_its_rank_lives(node, build, mpi):
    """The helper's alarm is the minute that it lingers, which must not have begun."""
    need("strace")
    script = node.script("job", '"$1" set=3,2,1,0 work meet=a; "$1" meet=b 23:set=0 23:work; grep alarm calls; exit 0')
    node.use(mpi)
    node.run("strace", "-fqq", "-o", "calls", "-e", "trace=alarm", "-e", "signal=none", mpi.mpirun, "-n", 4, "sh", "-c",
             f'{script} "$0" > alarms.$PMI_RANK; "$0" meet=c', build.probe()).ok()
    assert sorted(node.gpus("work", mpi).split()) == list("000123")
    assert not any("alarm(60)" in path.read_text() for path in node.directory.glob("alarms.*"))


@only_system_mpich
@pytest.mark.parametrize("steps, gpus", [("set=0 work", "0"), ("everywhere", "0+1+2+3")])
def test_a_masters_only_worker_gets_what_it_names(launch, steps, gpus):
    assert launch(f"init leader {steps}", 2) == gpus


@only_system_mpich
@COMPILED_OR_NOT
def test_one_that_names_nothing_gets_its_own_gpu(launch, name):
    assert launch("init leader work", 2, name) == "1"


@only_system_mpich
def test_so_does_one_that_has_worked_before_it_names_0(launch):
    assert launch("init leader work set=0 work", 2) == "1"


@only_system_mpich
def test_an_interpreters_work_is_on_the_real_device_0_where_its_peers_pick(launch):
    assert launch("init 0:set=1 work", 2, "python3") == "1 0"


@only_system_mpich
@pytest.mark.parametrize("steps, ranks, gpus", [
    ("visit thread work", 1, "0"), ("set=3 thread work", 1, "0"), ("visit meet=a thread work", 2, "0 0"),
    ("set=3,2 thread work", 2, "3 2")])
def test_a_new_thread_follows_only_a_single_pick_in_a_job_with_other_ranks(launch, steps, ranks, gpus):
    assert launch(f"init {steps}", ranks) == gpus


@only_system_mpich
def test_the_first_thread_follows_where_another_has_settled_device_0(launch):
    assert launch("init 0:set=1 meet=a 1:aside=set=0+work work", 2) == "1 0"


@only_system_mpich
def test_work_before_a_pick_can_reach_the_picked_gpu(launch):
    assert launch("init work enable=1 set=1 work") == "0+1 1 2+1 3+1"


@only_system_mpich
@pytest.mark.parametrize("between", ["set=1", "visit", "everywhere meet=a"])
def test_a_rank_that_has_worked_comes_back_to_that_work(node, launch, between):
    launch(f"init work {between} set=0 work")
    assert {event["PMI_RANK"]: event["gpu"] for event in node.events("work")} == {rank: rank for rank in "0123"}


@only_system_mpich
def test_but_not_where_its_peers_go_straight_to_their_picks(launch):
    assert launch("init work set=0,0,1,1 work") == "0 1+0 2+1 3+1"


@only_system_mpich
def test_a_reset_takes_back_the_work_before_it(launch):
    assert launch("init work reset set=1 set=0 work") == "0 1+0 2+0 3+0"


@only_system_mpich
@pytest.mark.parametrize("runtime", ["static", "11.0"])
def test_handing_back_the_current_device_is_no_pick(launch, runtime):
    assert launch("init save set=current meet=a set=0 work set=saved work", runtime=runtime) == SPREAD


@only_system_mpich
@pytest.mark.parametrize("steps, ranks, gpus", [
    ("023:await=done set=0 work 1:tell=done", 4, "1 0 2 3"),
    ("02345:await=a 34:await=b 4:await=c set=0 work 1:tell=a 0:tell=b 3:tell=c", 6, "0 0 2 3 1 1"),
], ids=["4-ranks", "6-ranks"])
def test_a_gpu_that_was_left_empty_for_want_of_proof_is_filled(launch, steps, ranks, gpus):
    assert launch(f"init {steps}", ranks) == gpus


@only_system_mpich
@pytest.mark.parametrize("late, gpus", [("", "0 1"), ("0:await=done", "1 0")])
def test_a_rank_that_skips_its_request_since_it_is_on_0_already_counts_too(launch, late, gpus):
    assert launch(f"init {late} save 1:set=0 work 1:tell=done", 2) == gpus


@only_system_mpich
@pytest.mark.parametrize("again, gpus", [("", "0 1"), ("set=0", "1 0")])
def test_a_gpu_is_not_empty_while_its_rank_has_handed_its_number_back(launch, again, gpus):
    assert launch(f"init 0:await=done save set=0 set=saved {again} work 1:tell=done meet=end", 2) == gpus


@only_system_mpich
def test_the_report_tells_of_that_exchange(node, build, mpi):
    result = node.launch(mpi, 2, build.probe(mpi), *"init 0:await=done set=0 work 1:tell=done".split(),
                         **settings(report="json")).warned(times=0)
    last = {line["rank"]: line for line in result.reports}
    assert [(line["gpus"][0]["index"], line["redirected"]) for line in last.values()] == [(1, True), (0, False)]
    assert "left empty by a rank that stayed on device 0" in last[0]["warnings"][0]


@only_system_mpich
def test_but_not_of_a_rank_that_an_unlike_gpu_keeps_on_device_0(node, build, mpi):
    result = node.launch(mpi, 2, build.probe(mpi), "init", "set=0", SIM_LAST_IS_FASTEST=1, **settings(report="text"))
    assert "picked this GPU itself" in result.ok().err and "left empty" not in result.err


@only_system_mpich
@pytest.mark.parametrize("steps", ["set=0 work", "visit set=local work"])
def test_with_no_rank_on_device_0_one_goes_ahead_to_show_what_the_program_does(node, launch, steps):
    gpus = launch(f"init leader {steps}").split()
    assert gpus == ["1", "2", "3"] if "visit" in steps else len(set(gpus)) == 3 and "0" in gpus


@only_system_mpich
def test_the_half_second_starts_when_the_first_rank_has_its_context(node, build, mpi):
    """Rank 0 is held in the driver until the others have looked for its pick for longer than that."""
    need("strace")
    script = node.script("job", '[ $PMI_RANK = 0 ] && SIM_HOLD_CONTEXT=event.go exec "$@"\n'
                                'exec strace -qq -e trace=poll -o polls.$PMI_RANK "$@"')
    node.use(mpi)
    job = node.start(mpi.mpirun, "-n", 2, script, build.probe(), "visit", "set=1,0", "work")
    polls = node.directory / "polls.1"
    wait_until(lambda: polls.exists() and polls.read_text().count("\n") > 250 or node.events("work"))
    node.write("event.go", "")
    assert (job.wait(), node.gpus("work", mpi)) == (0, "1 0")


@only_system_mpich
def test_a_rank_counts_once_however_many_of_its_processes_ask(node, build, mpi):
    script = node.script("job", '[ $PMI_RANK = 0 ] && exec "$1" await=done set=1 work\n'
                                '"$1" set=0 work & "$1" set=0 work & wait; "$1" set=0 work tell=done')
    node.launch(mpi, 2, script, build.probe()).silent()
    assert node.gpus("work", mpi) == "1 0 0 0"


@only_system_mpich
def test_ranks_that_never_overlap_are_spread_too(node, build, mpi):
    script = node.script("job", '[ $PMI_RANK = 0 ] || "$1" await=$((PMI_RANK - 1))\n'
                                '"$1" set=0 work; "$1" tell=$PMI_RANK')
    node.launch(mpi, 4, script, build.probe()).silent()
    assert node.gpus("work", mpi) == SPREAD


def holders_of(launcher):
    """They have no environment to be known by, but are told which launcher to end with."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            words = path.read_bytes().split(b"\0")
            found += [path.parent.name] * (words[1:3] == [b"helper", b"hold"] and words[6] == launcher)
    return found


@only_system_mpich
@pytest.mark.parametrize("ending", ["wait", "true"], ids=["child", "orphan"])
def test_no_helper_outlives_the_launch(node, build, mpi, ending):
    script = node.script("job", f"""echo $PPID > launcher.$PMI_RANK; [ $PMI_RANK = 1 ] || exit 0
        ("$1" count tell=decided await=go set=3 tell=picked await=end & "$1" await=decided; touch left; {ending}) &
        until [ -e left ]; do sleep 0.01; done; [ {ending} = wait ] || wait; "$1" tell=go await=end""")
    node.use(mpi)
    job = node.start(mpi.mpirun, "-n", 2, script, build.probe())
    wait_until((node.directory / "event.picked").exists)
    launcher = (node.directory / "launcher.1").read_bytes().strip()
    assert len(holders_of(launcher)) == 1
    node.write("event.end", "")
    assert job.wait() == 0
    wait_until(lambda: not holders_of(launcher))


@only_system_mpich
@pytest.mark.parametrize("order, is_told", [("3,2,1,0", True), ("local", False), ("0", False)])
def test_an_order_that_shows_late_gets_one_warning_if_a_moved_rank_stays_on_0(node, build, mpi, order, is_told):
    node.launch(mpi, 4, build.probe(mpi), *f"init set=0 work meet=a set=1 set={order} work".split()).warned(
        "picked its GPUs only after", times=is_told)
    assert node.gpus("work", mpi) == ("0+3 1+2 2+1 3" if is_told else SPREAD)


@pytest.mark.parametrize("steps, name, variables, waits", [
    ("work pool=0 thread work", "probe", {}, False), ("work", "probe", EXCLUSIVE, False),
    ("set=2 work set=0 work", "probe", {}, False), ("device bindings set=2 work set=0 work", "python3", {}, False),
    ("set=0", "probe", as_rank(0), False), ("set=0", "probe", {}, True), ("reset set=0", "probe", EXCLUSIVE, True)],
    ids=str)
def test_who_waits(node, build, steps, name, variables, waits):
    need("strace")
    program = build.probe(None, "static", name=name)
    result = node.run("strace", "-fqq", "-e", "trace=poll", program, *steps.split(), **{**as_rank(2), **variables}).ok()
    assert ("poll(NULL" in result.err) == waits


def test_ranks_on_gpu_0_give_no_proof_by_themselves_where_the_launcher_does_not_count_them(node, build):
    flux = {"FLUX_JOB_ID": "f1", "FLUX_JOB_SIZE": 8}
    for local in (4, 0):
        node.hold(1, build.probe(), "set=0", "hold", **flux, FLUX_TASK_LOCAL_ID=local, FLUX_TASK_RANK=local)
    signs = [line.rpartition("/")[2] for pid in processes(node) for line in sockets_of(pid)]
    assert "1" in signs and "proven" not in signs


def sockets_of(pid):
    inodes = {os.readlink(path)[len("socket:["):-1] for path in Path(f"/proc/{pid}/fd").iterdir()}
    return [line for line in Path("/proc/net/unix").read_text().splitlines() if line.split()[6] in inodes]


def test_a_rank_needs_no_proof_to_stay_off_a_gpu_that_the_job_may_not_use(node, build):
    node.run(build.probe(), "set=0", "work", **as_rank(1, 3), SIM_PROHIBITED=0).silent()
    assert node.gpus("work") == "2"
