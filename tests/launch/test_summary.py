"""gpuaffinity summary: findings from real launches, their cures, and input as it really comes."""
import csv
import fcntl
import gzip
import io
import json
import os
import random
import termios

import pytest
from harness import COMMAND, as_rank, settings, wait_until
from made_up_reports import of_many_nodes
from released_jobs import RELEASES


@pytest.fixture(autouse=True)
def reporting(node, with_summary):
    node.env.update(settings(report="json"))


@pytest.fixture
def good(node, build):
    """The reports of a node on which nothing is wrong."""
    return [node.run(build.probe(), "work", **as_rank(local)).reports[0] for local in range(4)]


def test_a_good_job_has_none(node, build, mpi):
    output = node.launch(mpi, 4, build.probe(mpi), "init", "work").ok().err
    assert node.summary(output, "--strict").warned(times=0).lines[-1].startswith("The ranks were placed well")
    lacking = node.summary("".join(output.splitlines(True)[1:]), "--strict")
    assert lacking.status == 1 and "missing-ranks (1)" in lacking.out


def test_512_ranks_fit_a_screen_and_the_odd_node_stands_out(node, good):
    lines = list(of_many_nodes(good, 128))
    odd = json.loads(lines[4 * 76])["gpus"]
    for place in range(4 * 76, 4 * 77):
        lines[place] = json.dumps({**json.loads(lines[place]), "gpus": odd}) + "\n"
    random.Random(1).shuffle(lines)
    shown = node.summary("".join(lines)).warned(times=0).lines
    assert len(shown) <= 24 and max(map(len, shown)) <= 80 and "512 ranks on 128 nodes" in shown[0]
    assert [line.split()[:3] for line in shown[4:6]] == [["gpu[001-076,078-128]", "127", "4"], ["!", "gpu077", "1"]]
    assert [line.split()[:3] for line in shown if "Cure" in line or "idle-gpus" in line][0] == [
        "idle-gpus", "on", "gpu077:"]


def test_reports_are_picked_out_of_a_jobs_whole_output(node, good):
    first, second = (list(of_many_nodes(good, 2, job)) for job in ("7.0", "8.0"))
    mixed = [*(f"[1,{rank}]<stderr>: {line}" for rank, line in enumerate(first)), "step 1 {done}\n", '{"a": 1}\n',
             *(line.replace("\n", "\r\n") for line in second), "\0\xff\n", "\n"]
    random.Random(1).shuffle(mixed)
    result = node.command("summary", "--json", node.write("job.out", "".join(mixed).encode("latin-1")))
    assert [(job["job"], job["ranks"], job["nodes"], job["findings"]) for job in result.warned(times=0).reports] == [
        ("7.0", 8, 2, []), ("8.0", 8, 2, [])]


def test_a_line_torn_at_any_place_is_counted_and_costs_no_other(node, good):
    lines = list(of_many_nodes(good, 1))
    ends = range(len('{"host":'), len(lines[0]) - 1)
    result = node.summary("".join(lines[0][:end] + lines[end % 4] for end in ends), "--json")
    assert result.warned(f"skipped {len(ends)} torn reports", "standard input:1,").reports[0]["ranks"] == 4


def test_what_cannot_be_read_is_named(node, build, good):
    node.summary("").warned("no JSON report", "report = json")
    text = node.run(build.probe(), "work", **as_rank(0), **settings(report="text")).err
    node.summary(text).warned("no JSON report", "report = json")
    whole = "".join(of_many_nodes(good, 1))
    assert "4 ranks" in node.summary("x{" * (3 << 20) + "\n" + whole).warned(times=0).out
    node.command("summary", "absent").stopped("absent", "No such file")
    node.command("summary", "--by", "node", "-").stopped("--by", "job, program, user, host, account or month")


def with_floats(report):
    return json.loads(json.dumps(report), parse_int=float)


def as_lines(reports, **options):
    return "".join(json.dumps(report, **options) + "\n" for report in reports)


def as_csv(reports):
    text = io.StringIO()
    csv.writer(text).writerows([reports[0], *(report.values() for report in reports)])
    return text.getvalue()


@pytest.mark.parametrize("save", [
    json.dumps, lambda reports: json.dumps(reports, indent=2), lambda reports: json.dumps(reports, sort_keys=True),
    lambda reports: as_lines(reports, indent=1, sort_keys=True), lambda reports: as_lines(map(with_floats, reports)),
    lambda reports: "\ufeff" + json.dumps(reports, indent=4).replace("\n", "\r\n"),
    lambda reports: json.dumps({"reports": reports}), lambda reports: "a job's output\n" + as_lines(reports, indent=1),
], ids=["array", "pretty-array", "sorted-array", "pretty-sorted", "floats", "windows", "wrapped", "pretty-in-output"])
def test_reports_that_another_tool_saved_again_read_the_same(node, good, save):
    crowded = [{**report, "gpus": good[0]["gpus"], "program": 'a}"{\\'} for report in good]
    reports = list(map(json.loads, of_many_nodes(crowded, 3)))
    expected = node.summary(as_lines(reports), "--json").warned(times=0).reports
    assert expected[0]["ranks"] == 12 and expected[0]["findings"]
    assert node.command("summary", "--json", node.write("saved", save(reports))).warned(times=0).reports == expected


@pytest.mark.parametrize("indent", [None, 2])
def test_a_slow_pipe_and_a_long_file_read_the_same(node, good, indent):
    text = json.dumps(list(map(json.loads, of_many_nodes(good, 1300))), indent=indent)
    summary = node.start(COMMAND, "summary", "--json", "-")
    for piece in text[:2], text[2:40]:
        print(piece, end="", file=summary.stdin, flush=True)
        wait_until(lambda: fcntl.ioctl(summary.stdin, termios.FIONREAD, bytes(4)) == bytes(4))
    out, err = summary.communicate(text[40:])
    assert len(text) > 4 << 20 and (json.loads(out)["ranks"], err) == (5200, "")


@pytest.mark.parametrize("save", [
    as_csv, lambda reports: "\n".join(map(repr, reports)), lambda reports: json.dumps({"all": reports}, indent=1),
    lambda reports: as_lines({**report, "rank": str(report["rank"])} for report in reports),
    lambda reports: as_lines({"message": json.dumps(report)} for report in reports),
    lambda reports: gzip.compress(as_lines(reports).encode()), lambda reports: as_lines(reports).encode("utf-16"),
], ids=["csv", "python", "pretty-wrapped", "strings", "logged", "gzip", "utf-16"])
def test_anything_else_gets_one_message_with_the_file_and_what_is_accepted(node, good, save):
    node.write("spool/saved", save(good))
    assert not node.command("summary", "spool").warned("spool/saved", "uncompressed UTF-8", "indented JSON").out


def test_a_named_file_with_no_report_is_pointed_out_beside_good_ones(node, good):
    node.command("summary", node.write("a.out", as_lines(good)), node.write("b.out", "x")).warned("b.out", "no JSON")


def test_reports_of_the_first_release(node):
    pinned = {job["job"]: job["objects"]
              for job in map(json.loads, (RELEASES / "a8f142b/jobs.jsonl").read_text().splitlines())}
    old = pinned["gpuaffinity plan --json --host n1 --topology node.xml -n 4 --rank-cpus 0-1:2-3:4-5:6-7"]
    job, = node.summary("".join(json.dumps(report) + "\n" for report in old), "--json").warned(times=0).reports
    assert (job["job"], job["ranks"], [finding["code"] for finding in job["findings"]]) == (None, 4, ["far"])


@pytest.mark.parametrize("by", ["job", "program", "user", "host"])
def test_control_characters_never_reach_the_terminal(node, good, by):
    names = dict.fromkeys(["host", "job", "user", "program"], "a\x1b[2J\x07\x9b\rb")
    text = "".join(json.dumps({**report, **names, "gpus": good[0]["gpus"]}) + "\n" for report in good)
    shown = node.command("summary", "--by", by, node.write("reports/\x1b.json", text + '{"host":"')).ok()
    assert "2J" in shown.out and not set(shown.out + shown.err) & set("\x1b\x07\x9b\r")
    assert node.summary(text, "--json", "--by", by).reports[0][by] == names[by]


def test_a_centres_jobs_are_ranked_by_idle_gpus(node, good):
    for job, (user, crowded) in enumerate([("a", False), ("b", True), ("b", True), ("c", True)]):
        reports = [{**report, "user": user, "gpus": good[0 if crowded else place]["gpus"]}
                   for place, report in enumerate(good)]
        node.write(f"spool/{user}/{job}.json", "".join(of_many_nodes(reports, 2, str(job))))
    os.mkfifo(node.directory / "spool/pipe")
    ranking = node.command("summary", "--json", "--by", "user", "spool").warned(times=0).reports
    assert [(row["user"], row["jobs"], row["idle_gpus"]) for row in ranking] == [("b", 2, 12), ("c", 1, 6), ("a", 1, 0)]


@pytest.mark.parametrize("wrapper, confirmed", [([], True), (["env", "-u", "LD_PRELOAD"], False)])
def test_a_gpu_that_the_library_never_saw_is_not_confirmed(node, build, wrapper, confirmed):
    result = node.command("run", *wrapper, build.probe(), "work", **as_rank(0, 1)).ok()
    assert ("unconfirmed" not in result.reports[0]["codes"]) == confirmed
    said = node.summary(result.err).ok().out
    assert ("placed well" in said, "is not confirmed" not in said) == (confirmed, confirmed)


@pytest.mark.parametrize("without", [[], ["id", "sequence"]], ids=["today's", "stored"])
def test_a_redirected_ranks_lines_are_one_rank(node, build, mpi, without):
    lines = node.launch(mpi, 4, build.probe(mpi), "init", "set=0", "work", **settings(usage="yes")).ok().reports
    assert len({line["id"] for line in lines}) == 4 and "redirected" in {line["event"] for line in lines}
    random.Random(1).shuffle(lines)
    job, = node.summary(as_lines({name: line[name] for name in line if name not in without} for line in lines),
                        "--json").reports
    assert (job["ranks"], job["unended_ranks"], job["idle_gpus"], job["findings"]) == (4, 0, 0, [])


def test_lines_that_differ_only_in_their_id_are_of_two_runs(node, build):
    line, = node.command("run", "--policy=first-free", build.probe(), "work").ok().reports
    assert node.summary(as_lines([line, {**line, "id": "other"}, line]), "--json").reports[0]["runs"] == 2


@pytest.mark.parametrize("owner, user", [(0, "victim"), (65534, "nobody"), (54321, "54321")])
def test_a_report_in_a_spool_is_booked_to_the_owner_of_its_file(node, good, owner, user):
    if os.geteuid():
        pytest.skip("only root can make another user's files")
    os.chown(node.write("spool/job.json", as_lines({**line, "user": "victim"} for line in good)), owner, owner)
    assert [row["user"] for row in node.command("summary", "--json", "--by", "user", "spool").reports] == [user]
