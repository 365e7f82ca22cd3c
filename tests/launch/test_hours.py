"""summary of `end` lines: hours, the two findings, periods and formats. Real lines get their times stretched."""
import csv
import datetime
import json
import random
import statistics

import pytest
from cures import TUNE_LINE, blocks_of, paste
from harness import COMMAND, as_rank, need, only_system_mpich, processes, prose, settings, wait_until

pytestmark = pytest.mark.usefixtures("with_summary")


@pytest.fixture
def line(node, build):
    """Makes an `end` line of a rank that worked on a GPU from one hour of 1 March 2026 to another."""
    real = node.run(build.probe(), "work", **as_rank(0, 1), **settings(usage="yes", report="json")).reports[1]
    pids = iter(range(1000))

    def make(gpu, start, stop, busy=50, scheduled=True, job="7", **fields):
        time = datetime.datetime(2026, 3, 1) + datetime.timedelta(hours=stop)
        use = {**real["usage"][0], "uuid": f"GPU-{gpu}", "busy_percent": busy, "sm_percent": busy, "processes": 2,
               "energy_joules": 3.6e6 * (stop - start), "memory_peak_mib": 100 + gpu, "unsampled_seconds": 0}
        pid = next(pids)
        return {**real, "pid": pid, "job": job, "launch": str(pid) if scheduled else job, "usage": [use], "time_ms": 0,
                "gpus": [{**real["gpus"][0], "index": gpu, "uuid": use["uuid"]}], "seconds": 3600 * (stop - start),
                "time": f"{time.isoformat()}Z", **fields}
    return make


def summarize(node, lines, *flags, **variables):
    return node.summary("".join(json.dumps(line) + "\n" for line in lines), *flags, **variables)


def figures(row):
    return [row[name] for name in ("gpu_hours", "unused_gpu_hours", "busy_percent", "energy_kwh", "memory_peak_mib")]


@pytest.mark.parametrize("by", ["job", "program", "user", "host"])
def test_a_gpu_counts_once_and_a_scheduled_job_holds_them_all(node, line, by):
    lines = [line(0, 0, 2), line(0, 1, 3), line(0, 1, 2), line(1, 2, 3, busy=90)]
    row, = summarize(node, lines, "--json", "--by", by).warned(times=0).reports
    assert figures(row) == [12, 8, 20, 4, 101] and [found["code"] for found in row["findings"]] == ["unused-gpus"]


def test_with_no_scheduler_a_job_holds_what_it_uses_and_shares_that_with_another(node, line):
    lines = [line(0, 0, 2, scheduled=False, job="a"), line(0, 1, 3, scheduled=False, job="b")]
    assert [figures(job)[:3] for job in summarize(node, lines, "--json").reports] == [[1.5, 0, 50]] * 2
    assert figures(*summarize(node, lines, "--json", "--by", "host").reports) == [3, 0, 50, 3, 100]


def test_steps_that_overlap_hold_their_jobs_gpus_once(node, line):
    row, = summarize(node, [line(0, 0, 2, job="7.0"), line(1, 0, 2, job="7.1")], "--json", "--by", "user").reports
    assert figures(row)[:2] == [8, 4]


def test_users_are_ranked_by_the_hours_that_were_not_busy_and_reports_mix(node, line):
    lines = [line(0, 0, 10, 95, False, "1", user="busy"), line(1, 0, 2, 10, False, "2", user="idle"),
             line(2, 0, 9, None, False, "3", user="mig"), line(3, 0, 1, job="4", user="old", event="start")]
    rows = summarize(node, lines, "--json", "--by", "user").warned(times=0).reports
    assert [(row["user"], row["gpu_hours"], row["busy_percent"]) for row in rows] == [
        ("idle", 2, 10), ("busy", 10, 95), ("mig", 9, None), ("old", None, None)]


@pytest.mark.parametrize("by", ["job", "user"])
def test_bars_follow_the_locale(node, line, by):
    lines = [line(0, 0, 1, 70, scheduled=False)]
    assert "███████░░░  70%" in summarize(node, lines, "--by", by, LC_ALL="C.UTF-8").out
    plain = summarize(node, lines, "--by", by).out
    assert "#######...  70%" in plain and plain.isascii() and max(map(len, plain.splitlines())) <= 80


@pytest.mark.parametrize("flags, jobs", [
    (["--since", "2026-03-02"], "23"), (["--until", "2026-03-02"], "1"), (["--since", "2026-03-02T06:30"], "3"),
    (["--since=2026-03-02 08:00:00+02:00", "--until=2026-03-02T06:00:01Z"], "2"), (["--until", "12h"], "123"),
    (["--since", "7d"], ""), (["--since", "9999w"], "123")], ids=str)
def test_a_job_belongs_to_the_period_in_which_it_ended(node, line, flags, jobs):
    lines = [line(0, 0, stop, job=job) for job, stop in (("1", 23), ("2", 30), ("3", 50))]
    assert "".join(job["job"] for job in summarize(node, lines, "--json", *flags, TZ="UTC").ok().reports) == jobs


@pytest.mark.parametrize("flags, words", [
    *((["--since", date], "no date")
      for date in ("2026-02-30", "yesterday", "7", "7y", "26-03-01", "2026-03-01T25:00")),
    (["--since=1d", "--until=2d"], "not before"), (["--format=xml"], "csv or prometheus"),
    (["--json", "--format=csv"], "two formats")], ids=str)
def test_a_bad_date_or_format(node, flags, words):
    summarize(node, [], *flags).stopped(words)


NAMES = ['=1+1', '@a', 'a"b,c\\', "é\n} 1", "-2"]


@pytest.mark.parametrize("by", ["job", "program", "user", "host"])
def test_names_stay_text_in_csv_and_prometheus(node, line, by):
    lines = [line(0, 0, 1, **dict.fromkeys(["job", "user", "program", "host"], name)) for name in NAMES]
    rows = list(csv.DictReader(summarize(node, lines, "--by", by, "--format", "csv").ok().lines))
    assert {row[by] for row in rows} == {"'=1+1", "'@a", 'a"b,c\\', "é?} 1", "'-2"}
    assert {(float(row["gpu_hours"]), row["findings"]) for row in rows} == {(4, "unused-gpus")}

    need("promtool")
    text = summarize(node, lines, "--by", by, "--format", "prometheus").ok().out
    node.run("promtool", "check", "metrics", input=text).silent()
    assert [row.split()[-1] for row in text.splitlines() if row.startswith("gpuaffinity_gpu_s")] == ["14400"] * 5


def findings_of(node, build, mpi, ranks, **variables):
    """As if the job had taken an hour."""
    reports = node.launch(mpi, ranks, build.probe(mpi), "init", "work", "pause=400", "barrier", **variables,
                          **settings(usage="yes", report="json")).warned(times=0).reports
    return blocks_of(summarize(node, [{**report, "seconds": 3600} for report in reports]).ok().out)


@only_system_mpich
def test_the_cures_of_unused_gpus(node, build, mpi):
    node.env.update(PBS_JOBID=7, SIM_LOAD=100)
    cure = findings_of(node, build, mpi, 2)["unused-gpus"]
    assert "fewer GPUs, or start more ranks" in cure and TUNE_LINE in cure
    assert findings_of(node, build, mpi, 2, CUDA_VISIBLE_DEVICES="0,1") == findings_of(node, build, mpi, 4) == {}
    assert findings_of(node, build, mpi, 2, PBS_JOBID=None) == {}


@only_system_mpich
def test_the_cure_of_room_left(node, build, mpi, with_mps_control):
    cure = findings_of(node, build, mpi, 4)["room-left"]
    assert "more ranks" in cure and TUNE_LINE in cure and "mps = auto" in paste(node, cure)
    assert findings_of(node, build, mpi, 8) == {}


def test_the_cure_of_room_left_for_separate_runs(node, build, with_mps_control):
    def findings(runs):
        script = f"for i in $(seq {runs}); do {COMMAND} run --usage --report=json --policy first-free " \
                 f"{build.probe()} work pause=900 & done; wait"
        reports = node.run("sh", "-c", script, SIM_GPUS=1, LD_PRELOAD=None).warned(times=0).reports
        return blocks_of(summarize(node, [{**report, "seconds": 3600} for report in reports]).ok().out)

    cure = findings(1)["room-left"]
    assert paste(node, cure)[1:] == ["max-per-gpu = auto", "mps = auto", "mps-share = auto"] and TUNE_LINE not in cure
    assert findings(3) == {}


@pytest.mark.parametrize("hours, changes, is_found", [
    (1, {}, True), (0.01, {}, False), (1, {"sm_percent": 50}, False), (1, {"memory_peak_mib": 50000}, False),
    (1, {"processes": 2}, False), (1, {"sm_percent": None}, True), (1, {"memory_peak_mib": None}, False)], ids=str)
def test_each_condition_of_room_left(node, line, hours, changes, is_found):
    end = line(0, 0, hours, 40, scheduled=False)
    end["usage"][0].update({"processes": 1, **changes})
    assert ("room-left" in blocks_of(summarize(node, [end]).out)) == is_found


def test_a_period_with_no_job_says_so(node, line):
    assert summarize(node, [line(0, 0, 1)], "--since", "2026-04-01").ok().out == "No job ended in that period.\n"


@pytest.mark.parametrize("step, said", [("exit=3", "first rank 0, with status 3"), ("die=_exit", "with status 3"),
                                        ("die=abort", "first rank 0, killed"), ("exit=0", None)])
def test_a_rank_that_fails_is_named(node, build, step, said):
    node.run(build.probe(), "work", step, **as_rank(0, 1), **settings(usage="yes", report_file="report"))
    wait_until(lambda: not processes(node))
    shown = prose(node.command("summary", "report").ok())
    assert ("failed (" in shown) == bool(said) and (said or "Elapsed") in shown
    closings = ["Nothing is wrong", "too short to judge", "placed well"]  # by how long it worked
    assert any(closing in shown for closing in closings) == (said is None)


def test_without_usage_nothing_is_said_of_how_a_job_ended(node, build):
    died = node.run(build.probe(), "work", "die=abort", **as_rank(0, 1), **settings(report="json"))
    assert "Nothing is wrong" not in node.summary(died.err).ok().out


def test_a_summary_has_what_a_ticket_needs(node, line):
    lines = [line(0, 0, 2), line(1, 0, 1, driver_version="=535.1")]
    ours = node.command("--version").out.split()[1]
    assert f"Simulated GPU, driver 580.1.02 + =535.1, CUDA 13.0, gpuaffinity {ours}" in prose(summarize(node, lines))
    expected = {"gpu_models": ["Simulated GPU"], "driver_versions": ["580.1.02", "=535.1"], "cuda_versions": ["13.0"],
                "versions": [ours]}
    assert summarize(node, lines, "--json").reports[0].items() >= {**expected, "elapsed_seconds": 7200}.items()
    row, = csv.DictReader(summarize(node, lines, "--format=csv").lines)
    assert row.items() >= {**{name: " + ".join(each) for name, each in expected.items()},
                           "elapsed_seconds": "7200.000"}.items()


def launch_of(line, loads, **fields):
    return [line(rank, 0, 1, busy, False, rank=rank, local_rank=rank, local_size=4, world_size=4, **fields)
            for rank, busy in enumerate(loads)]


def test_the_first_to_fail_is_the_one_that_is_named(node, line):
    lines = launch_of(line, [90] * 4, ended="killed", time_ms=500)
    lines[2].update(ended="exit", exit_status=7, time_ms=100)
    assert "failed (first rank 2, with status 7)" in prose(summarize(node, lines))


def test_ranks_that_have_not_ended_are_named(node, line):
    lines = [{**each, "event": "start"} if each["rank"] % 2 else each for each in launch_of(line, [90] * 4)]
    shown = prose(summarize(node, lines))
    assert "2 ranks have not ended: 1,3." in shown and "Nothing is wrong" not in shown


@pytest.mark.parametrize("loads, found", [([15, 99, 15, 15], ["uneven"]), ([2] * 4, ["barely-used"]),
                                          ([50, 99, 60, 70], []), ([1, 9, 1, 1], ["barely-used"])])
def test_uneven_and_barely_used_take_the_place_of_advice_to_add_ranks(node, line, loads, found):
    lines = launch_of(line, loads)
    for each in lines:
        each["usage"][0]["processes"] = 1
    job, = summarize(node, lines, "--json").warned(times=0).reports
    assert ([finding["code"] for finding in job["findings"]], job["elapsed_seconds"]) == (found, 3600)
    assert ("GPU 1 of rank 1 was 99% busy" in prose(summarize(node, lines))) == (found == ["uneven"])


def test_an_interval_that_overlaps_another_adds_what_that_one_does_not_account_for(node, line):
    lines = [line(0, 0, 1, 100, False), line(0, 1 / 3600, 2, 50, False)]
    lines[0]["usage"][0]["energy_joules"], lines[1]["usage"][0]["energy_joules"] = 0.6 * 3.6e6, 0.7 * 3.6e6
    assert figures(*summarize(node, lines, "--json").reports)[:4] == pytest.approx([2, 0, 50, 0.7], abs=0.02)


@pytest.mark.parametrize("seed", range(20))
def test_overlapping_runs_add_up_to_what_the_gpus_did_minute_by_minute(node, line, seed):
    """The load changes only where a run ends, since a line tells no more than its mean."""
    dice, lines, truth = random.Random(seed), [], {}
    for gpu in range(2):
        loads, end = [], 0
        for _ in range(6):
            start, longer = dice.randint(max(end - 90, 0), end + 20), end + dice.randint(21, 90)
            start = max([start] + [each["start"] for each in lines if each["gpus"][0]["index"] == gpu]) + 1
            loads += [dice.randint(0, 100)] * (longer - len(loads))
            end = longer
            lines.append({**line(gpu, start / 60, end / 60, statistics.mean(loads[start:end]), False), "start": start})
            truth.update({(gpu, minute): loads[minute] for minute in range(start, end)})
    dice.shuffle(lines)
    assert figures(*summarize(node, lines, "--json").reports)[:3] == pytest.approx(
        [len(truth) / 60, 0, statistics.mean(truth.values())], abs=0.06)


def test_the_gpu_of_a_rank_with_no_end_line_is_unknown_and_not_unused(node, line):
    lines = [line(gpu, 0, 1, **({"event": "start"} if gpu > 1 else {})) for gpu in range(4)]
    assert figures(*summarize(node, lines, "--json").reports)[:3] == [2, 0, 50]


def test_a_time_with_a_space_reads_the_same_and_any_other_is_named(node, line):
    lines = [line(0, hour, hour + 1, scheduled=False) for hour in range(5)]
    spaced = [{**each, "time": each["time"].replace("T", " ")} for each in lines]
    assert summarize(node, spaced, "--json").warned(times=0).reports[0]["gpu_hours"] == 5
    summarize(node, [{**each, "time": "1/3/26 01:00"} for each in lines]).warned("rewritten")


def test_a_report_has_the_schedulers_account_and_attempt(node, build):
    report, = node.run(build.probe(), "work", **as_rank(0), **settings(report="json"), SLURM_JOB_ID=7,
                       SLURM_JOB_ACCOUNT="physics", SLURM_RESTART_COUNT=2).ok().reports
    assert (report["account"], report["attempt"]) == ("physics", 3)


@pytest.mark.parametrize("gpus", [{"a": [0, 1], "b": [2, 3]}, {"a": range(4), "b": [0, 1, 2, 3] * 3}],
                         ids=["apart", "together"])
def test_programs_share_their_jobs_hours(node, line, gpus):
    lines = [line(gpu, 0, 1, program=program) for program in gpus for gpu in gpus[program]]
    assert [row["gpu_hours"] for row in summarize(node, lines, "--json", "--by", "program").reports] == [2, 2]


def test_a_job_does_not_hold_a_gpu_that_another_was_using(node, line):
    lines = [line(gpu, 0, 1, job=f"{gpu}.pbs") for gpu in range(4)]
    assert figures(*summarize(node, lines, "--json", "--by", "host").reports)[:2] == [4, 0]
    assert [(job["gpu_hours"], job["findings"]) for job in summarize(node, lines, "--json").reports] == [(1, [])] * 4


@pytest.mark.parametrize("second, fields, found", [
    (0.5, {}, ["shared-without-mps"]), (1, {}, []), (0.5, {"mps": "started"}, []),
    (0.5, {"settings": {"mps": "keep"}}, [])], ids=str)
def test_separate_runs_share_a_gpu_if_their_times_overlap(node, line, second, fields, found):
    lines = [line(0, start, start + 1, 90, False, ensemble="runs", node_gpus=1, **fields) for start in (0, second)]
    assert [finding["code"] for finding in summarize(node, lines, "--json").reports[0]["findings"]] == found


@pytest.mark.parametrize("ids", ["abc", [None] * 3], ids=["today's", "stored"])
def test_runs_with_one_process_id_are_told_apart_and_a_line_counts_once(node, line, ids):
    ends = [line(gpu, start, start + 1, 90, False, ensemble="runs", pid=1, id=name)
            for gpu, start, name in zip((0, 1, 0), (0, 0, 2), ids)]
    starts = [{**each, "event": "start"} for each in ends]
    ahead = line(0, 2, 2.9, 90, False, ensemble="runs", pid=1, ended="killed", id=ids[2])
    for lines, hours in ((starts * 2, None), ((starts + ends) * 2 + [ahead], 3), (starts + ends[:2], 2)):
        job, = summarize(node, lines, "--json").reports
        assert (job["runs"], job["gpu_hours"], job["findings"]) == (3, hours, [])


def test_jobs_of_two_flux_instances_with_one_id_are_two(node, build):
    output = "".join(node.run(build.probe(), "work", FLUX_JOB_ID="f2", FLUX_JOB_ID_PATH=path, FLUX_TASK_LOCAL_ID=0,
                              **settings(report="json")).ok().err for path in ("/fA/f2", "/fB/f2", "/f2"))
    assert {job["job"] for job in node.summary(output, "--json").reports} == {"fA/f2", "fB/f2", "f2"}


def test_a_requeued_job_holds_nothing_between_its_attempts(node, line):
    lines = [line(gpu, start, start + 1, job="70", attempt=attempt) for gpu in range(4)
             for attempt, start in ((1, 0), (2, 48))]
    assert [(job["attempt"], job["gpu_hours"]) for job in summarize(node, lines, "--json").reports] == [(1, 4), (2, 4)]
    assert summarize(node, lines, "--json", "--by", "user").reports[0]["gpu_hours"] == 8


def test_the_steps_of_a_job_are_one_job_with_the_time_between(node, line):
    lines = [line(0, 2 * step, 2 * step + 1, job=f"7.{step}") for step in range(3)]
    row, = summarize(node, lines, "--json", "--by", "user").reports
    assert (row["jobs"], *figures(row)[:2]) == (1, 20, 17)


@pytest.mark.parametrize("by, expected",
                         [("account", [("a", 3), ("b", 2)]), ("month", [("2026-03", 1), ("2026-04", 4)])])
def test_by_account_and_by_month(node, line, by, expected):
    lines = [line(0, 0, 1, 50, False, "1", account="a"), line(0, 743, 745, 50, False, "2", account="a"),
             line(1, 800, 802, 50, False, "3", account="b")]
    assert [(row[by], row["gpu_hours"]) for row in summarize(node, lines, "--json", "--by", by,
                                                             TZ="UTC").reports] == expected


def test_names_that_differ_only_in_a_control_character_are_two_series(node, line):
    lines = [line(0, 0, 1, job=str(place), user=name) for place, name in enumerate(["a\1", "a\2", "a?"])]
    text = summarize(node, lines, "--by", "user", "--format", "prometheus").ok().lines
    assert len({row.split()[0] for row in text if row.startswith("gpuaffinity_jobs")}) == 3


def test_idle_hours_are_shown_wherever_hours_are(node, line):
    lines = [line(0, 0, 4, busy=25, scheduled=False)]
    assert "Idle 3.00 GPU-hours" in prose(summarize(node, lines))
    headings, row = (text.split() for text in summarize(node, lines, "--by", "user").lines)
    assert row[headings.index("IDLE")] == "3.0"
    assert summarize(node, lines, "--json").reports[0]["idle_gpu_hours"] == 3
    assert float(next(csv.DictReader(summarize(node, lines, "--format=csv").lines))["idle_gpu_hours"]) == 3
