"""Site files for real clusters: sections, drop-ins, and jobs that have only part of a node."""
import pytest
from harness import COMMAND, ROOT, as_rank, need_locality, settings
from topologies import addresses, made_up
from working_jobs import FORMS, Job


def applies(node, header, *flags):
    node.configure(f"{header}\nmap = 1")
    return node.command("plan", "-n", 1, "--json", *flags).ok().reports[0]["gpus"][0]["index"] == 1


@pytest.mark.parametrize("pattern, inside, outside", [
    ("gpu[01-16]", "gpu01 gpu07 gpu16 gpu07.example.org", "gpu1 gpu00 gpu17 gpu007 gpu"),
    ("nid[001000-001999,002048]", "nid001000 nid001999 nid002048", "nid002000 nid1000"),
    ("n[8-12]", "n8 n12", "n08 n1 n13"),
    ("r[1,2]n[09-10]*", "r1n09 r2n10-ib", "r3n09 r1n9"),
    ("n[0-999999999]", "n0 n123456789", "nx"),
    ("gpu[0-3] x[!a]", "gpu2 xb", "gpu4 xa"),
])
def test_host_ranges(node, pattern, inside, outside):
    assert [host for host in f"{inside} {outside}".split()
            if applies(node, f"[host {pattern}]", "--host", host)] == inside.split()


@pytest.mark.parametrize("header, flags, expected", [
    ("[env PART=a100*]", ["--env", "PART=a100-long"], True),
    ("[env PART=a100*]", ["--env", "PART=v100"], False),
    ("[env PART]", ["--env", "PART=x"], True),
    ("[env PART]", [], False),
    ("[host a*] [program b]", ["--host", "a1", "--program", "b"], True),
    ("[host a*] [program b]", ["--host", "a1", "--program", "c"], False),
    ("[host a*][program b] # both", ["--host", "c", "--program", "b"], False),
])
def test_conditions(node, header, flags, expected):
    assert applies(node, header, *flags) == expected


def test_two_conditions_in_one_bracket_are_pointed_out_and_still_load(node, build):
    node.configure("[host gpu-a* program solver]\nmap = 1")
    for command in (["plan", "-n", 1], ["doctor"]):
        result = node.command(*command).ok()
        assert "its own brackets" in " ".join((result.out + result.err).split())
    node.run(build.probe(), "work", **as_rank(0), **settings(strict="yes")).silent()


def test_drop_ins_come_in_order_and_belong_to_the_sites_layer(node, build, site):
    site("map = 1\nexport = A=1")
    site("map = 3", "20-b.conf"), site("map = 2\nexport = B=2", "10-a.conf"), site("nonsense", "30.conf.bak")
    assert node.run(build.probe(), "work", "env=A", "env=B", **as_rank(0)).ok().lines == ["A=1", "B=2"]
    node.run(build.probe(), "work", **as_rank(1), CUDA_VISIBLE_DEVICES="0,1").silent()
    assert node.gpus("work") == "3 1"


@pytest.mark.parametrize("setting", ["gpus-per-rank = 4", "cpus = 0:9999", "memory = 77", "nic = mlx5_9", "map = 3"])
def test_a_sites_value_that_does_not_fit_is_skipped_and_noted(node, build, site, setting):
    need_locality()
    node.env.update(as_rank(1, 2), CUDA_VISIBLE_DEVICES="2,3", **settings(report="json"))
    site(setting)
    report, = node.run(build.probe(), "work").warned(times=0).reports
    assert (report["codes"], node.gpus("work")) == (["skipped"], "3")
    assert "not in force" in node.run("bin/gpuaffinity", "plan", "-n", 2).ok().out
    node.configure(setting)
    node.run(build.probe(), "work").stopped(setting.split()[0])


def test_of_map_and_gpus_per_rank_the_later_layer_wins(node, build, site):
    site("map = 3,2,1,0")
    node.run(build.probe(), "everywhere", **as_rank(1, 2), **settings(gpus_per_rank=2)).silent()
    site("gpus-per-rank = 2")
    node.run(build.probe(), "everywhere", **as_rank(1, 2), **settings(map="3:1", method="mask")).silent()
    assert node.gpus("work") == "2+3 1"


def test_run_with_no_launcher_follows_a_files_first_free_behind_a_shell_script_too(node, build):
    node.env["GPUAFFINITY_CONFIG"] = ROOT / "conf/examples/workstation.conf"
    node.command("run", build.probe(), "work").silent()
    assert node.gpus("work") == "1"
    assert node.command("run", node.script("job", f"{build.probe()} count")).ok().lines == ["count 1"]


def test_exports_by_role_stay_text(node, build):
    need_locality()
    node.configure("cpu-ranks = 5\nnic = near\nexport = ALL='%r %n %j $(x) %%' ROLE=gpu%g\ncpu-export = ROLE=io")
    node.env.update(HWLOC_XMLFILE=node.write("node.xml", made_up([0, 0], [(0, "ib")], sockets=1, cores=512)),
                    SIM_GPUS=2, SIM_PCI=addresses(2), PBS_JOBID="7;%r")
    assert [node.run(build.probe(), "count", "env=ALL", "env=ROLE", **as_rank(local, 2, 4 + local, 6)).lines[-2:]
            for local in (0, 1)] == [["ALL=4 mlx5_0 7;%r $(x) %", "ROLE=gpu0"], ["ALL=5 mlx5_0 7;%r $(x) %", "ROLE=io"]]


@pytest.mark.parametrize("header, flaw", [("[host gpu[16-01]]", "backwards"), ("[host gpu[01-16]", "not closed"),
                                          ("[host a[1,9-3] b]", "backwards")])
def test_hosts_that_cannot_match_are_a_warning_and_stop_nothing(node, build, header, flaw):
    node.configure(f"strict = yes\n{header}\nmap = 1")
    node.run(build.probe(), "work", **as_rank(0)).warned("job.conf:2", flaw)


def test_a_drop_in_directory_that_cannot_be_read_is_a_warning(node, build, site):
    site("")
    node.write("etc/gpuaffinity.conf.d", "a file")
    node.run(build.probe(), "work", **as_rank(0)).warned("gpuaffinity.conf.d", "readable directory")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("config", ["enable = observe\npolcy = block", "map = x\n[program probe]\nenable = observe"],
                         ids=["top", "section"])
def test_observing_in_a_file_holds_whatever_is_broken(node, build, mpi, form, config):
    node.configure(config)
    Job("init work", "", wrapper='exec "$@"').launch(node, build, mpi, form).silent()
    assert node.gpus("work") == "0 0 0 0"


def test_a_mistake_still_stops_the_programs_that_are_not_observed(node, build):
    node.configure("[program other]\nenable = observe")
    node.run(COMMAND, "run", "--map", "x", build.probe(), "work", **as_rank(0)).stopped("--map")
