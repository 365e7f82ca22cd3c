"""The layers of settings, the shipped files, errors and the report, through real processes."""
import getpass
import json
import os
import re
import socket
from pathlib import Path

import pytest
from harness import COMMAND, ROOT, as_rank, only_for, only_system_mpich, settings

EXAMPLES = ROOT / "conf/examples"


def gpu_of_rank(node, program, local=0, **variables):
    node.forget()
    node.run(program, "work", **as_rank(local), **variables).silent()
    return node.gpus("work")


def test_later_layers_win_and_the_working_directory_is_not_searched(node, build, site):
    probe = build.probe()
    node.env["SIM_GPUS"] = 8
    work = node.write("work/gpuaffinity.conf", "map = 7").parent
    assert gpu_of_rank(node, probe, cwd=work) == "0"
    site("map = 1")
    assert gpu_of_rank(node, probe) == "1"
    node.write(".config/gpuaffinity.conf", "map = 2")
    assert gpu_of_rank(node, probe) == "2"
    node.env["XDG_CONFIG_HOME"] = node.write("xdg/gpuaffinity.conf", "map = 3").parent
    assert gpu_of_rank(node, probe) == "3"
    node.configure("map = 4")
    assert gpu_of_rank(node, probe) == "4"
    assert gpu_of_rank(node, probe, **settings(map="")) == "4"
    assert gpu_of_rank(node, probe, **settings(map="5")) == "5"
    assert gpu_of_rank(node, probe, **settings(policy="block")) == "0"
    node.forget()
    node.command("run", "--map", "6", probe, "work", **as_rank(0), **settings(map="5")).silent()
    node.command("run", "--policy=block", probe, "work", **as_rank(1), **settings(map="5")).silent()
    assert node.gpus("work") == "6 2"


def test_sections_match_host_program_script_and_library(node, build):
    probe = build.probe()
    host = socket.gethostname().split(".")[0]
    node.configure(f"[host {host[:1]}*]\nmap = 1\n[host not-{host}]\nmap = 3")
    assert gpu_of_rank(node, probe) == "1"
    node.configure("[program pro?e]\nmap = 2\n[program work]\nmap = 3")
    assert gpu_of_rank(node, probe) == "2"
    node.configure("[library libcudart.so.1[23]]\nmap = 3")
    assert gpu_of_rank(node, probe) == "3"
    assert gpu_of_rank(node, build.probe(None, "static")) == "0"


@pytest.mark.parametrize("name, library, method, context", [
    ("app", None, "select", "early"),
    ("apptainer", None, "mask", "early"),
    ("python3", "libtensorflow_framework.so.2", "mask", "early"),
    ("python3", "libjax_common.so", "mask", "early"),
    ("app", "libmpi_ibm.so.3", "select", "lazy"),
])
def test_built_in_rules(node, build, name, library, method, context):
    linked = ["-Wl,--no-as-needed", build.library("empty.c", name=library)] if library else []
    program = node.write(name, build.probe(None, "13", *linked).read_bytes(), 0o755)
    report, = node.run(program, "work", **as_rank(1), **settings(report="json")).reports
    assert (report["method"], report["context"], node.gpus("work")) == (method, context, "1")


def test_a_site_map_that_does_not_fit_is_skipped_and_noted(node, build, site):
    site("map = 3,2,1,0\ndevices = 0-3\nstrict = yes\nreport = json")
    result = node.run(build.probe(), "work", CUDA_VISIBLE_DEVICES="1,2", **as_rank(1)).ok()
    assert (node.gpus("work"), result.messages) == ("2", [])
    assert ["is skipped" in note for note in result.reports[0]["warnings"]] == [True, True]


def test_the_shipped_site_file_changes_nothing(node):
    plan = ["plan", "-n", 4, "--gpus", 4]
    shipped = node.command(*plan, "--config", ROOT / "conf/gpuaffinity.conf").ok()
    assert shipped.out == node.command(*plan).out


@pytest.mark.parametrize("example, ranks, work", [
    ("reversed-node", 4, "3 2 1 0"),
    ("io-ranks", 6, "0 1 2 3"),
    ("two-kinds-of-node", 4, "0 1 2 3"),
])
def test_examples(node, build, mpi, example, ranks, work):
    result = node.launch(mpi, ranks, build.probe(mpi), "init", "work",
                         GPUAFFINITY_CONFIG=EXAMPLES / f"{example}.conf").warned(times=0)
    assert node.gpus("work", mpi) == node.gpus("context", mpi) == work
    assert result.lines == ["refused cudaMalloc 100"] * (ranks - 4)


def test_example_of_a_site_wide_preload_observes_all_and_cures_its_programs(node, build, mpi):
    (node.directory / "spool").mkdir()
    node.configure((EXAMPLES / "site-wide-preload.conf").read_text().replace("/var/spool/gpuaffinity", "spool"))
    node.launch(mpi, 2, build.probe(mpi), "init", "work").silent()
    node.launch(mpi, 2, node.write("solver", build.probe(mpi).read_bytes(), 0o755), "init", "work").silent()
    assert sorted(node.gpus("mpi").split()) == ["0", "1", "none", "none"]
    ranking = node.command("summary", "--json", "--by", "program", "spool").ok().reports
    assert [(row["program"], row["idle_gpus"]) for row in ranking] == [("probe", 3), ("solver", 2)]


@pytest.mark.parametrize("name", ["app", "lmp_mpi", "gmx_mpi", "namd3", "all_reduce_perf"])
def test_programs_that_a_mask_would_stop_keep_select_under_any_policy(node, name):
    reports = node.command("plan", "--json", "-n", 8, "--policy", "block", "--program", name).reports
    assert {report["method"] for report in reports} == {"mask" if name == "app" else "select"}


def test_example_of_two_kinds_of_node(node):
    def plan(host, gpus):
        reports = node.command("plan", "-n", 4, "--gpus", gpus, "--host", host, "--json", "--config",
                               EXAMPLES / "two-kinds-of-node.conf").ok().reports
        return [",".join(str(gpu["index"]) for gpu in report["gpus"]) for report in reports]
    assert plan("gpu-a07.example.org", 4) == ["3", "2", "1", "0"]
    assert plan("gpu-b01", 8) == ["0,1", "2,3", "4,5", "6,7"]


def test_example_of_several_jobs_on_a_workstation(node, build):
    node.env["GPUAFFINITY_CONFIG"] = EXAMPLES / "workstation.conf"
    for _ in range(3):
        node.hold(1, build.probe(), "work", "hold", **as_rank(0, 1))
    assert node.gpus("work") == "1 2 3"


def test_cpu_ranks_get_no_gpu_and_the_rest_close_the_gap(node, build, mpi):
    result = node.launch(mpi, 5, build.probe(mpi), "init", "env=CUDA_VISIBLE_DEVICES",
                         **settings(cpu_ranks="1,last:1", policy="block"), SIM_GPUS=3).ok()
    assert node.gpus("mpi", mpi) == "0 none 1 2 none"
    assert result.lines.count("CUDA_VISIBLE_DEVICES=-1") == 2


def test_a_cpu_rank_needs_no_nvml(node, build):
    result = node.run(build.probe(), "work", SIM_FAIL="nvmlInit_v2=12", **as_rank(0),
                      **settings(map="none,0"))
    assert result.lines == ["refused cudaMalloc 100"]


def test_exports_add_up_and_stay_text(node, build):
    node.configure('export = A=%l B="x y; $(z) #%%" C=old\nexport = G=mlx5_%g:1')
    steps = [f"env={name}" for name in "ABCG"]
    result = node.run(build.probe(), "work", *steps, **as_rank(1), **settings(map=3, export="C=new"))
    assert result.lines == ["A=1", "B=x y; $(z) #%", "C=new", "G=mlx5_3:1"]
    result = node.run(build.probe(), "count", *steps, **as_rank(1), **settings(map="none"))
    assert result.lines[-2:] == ["C=old", "G=(unset)"]


def test_local_rank_var_beats_the_launcher(node, build):
    assert gpu_of_rank(node, build.probe(), 1, MY_RANK=3, **settings(local_rank_var="MY_RANK")) == "3"
    assert gpu_of_rank(node, build.probe(), 1, **settings(local_rank_var="MY_RANK")) == "1"


def test_enable_no_in_the_environment_works_despite_a_broken_file(node, build):
    node.configure("nonsense")
    assert gpu_of_rank(node, build.probe(), 2, **settings(enable="Off", map="x")) == "0"
    node.configure("[program probe]\nenable = no")
    assert gpu_of_rank(node, build.probe(), 2) == "0"


@pytest.mark.parametrize("variables, words", [
    (settings(policy="blok"), ["GPUAFFINITY_POLICY", "'blok'", "first-free"]),
    (settings(map="0,4"), ["GPUAFFINITY_MAP", "'0,4'", "use 0 to 3"]),
    (settings(devices="GPU-ff"), ["GPUAFFINITY_DEVICES", "GPU-ff"]),
    (settings(devices="GPU-0"), ["more than one"]),
    (settings(gpus_per_rank=5), ["GPUAFFINITY_GPUS_PER_RANK", "only 4"]),
    (settings(config="absent.conf"), ["GPUAFFINITY_CONFIG", "absent.conf", "No such file"]),
    (settings(config="."), ["Is a directory"]),
    (settings(config="/dev/zero"), ["1 MiB"]),
    (settings(cpu_ranks="0-2000000000"), ["65,536"]),
    ({**settings(policy="block"), "MPI_LOCALNRANKS": None}, ["how many ranks", "map"]),
    ({**settings(cpu_ranks="last:1"), "PMI_SIZE": None}, ["world size"]),
], ids=str)
def test_a_bad_setting_stops_the_rank_before_the_driver_starts(node, build, variables, words):
    node.run(build.probe(), "work", **{**as_rank(1), **variables}).stopped("rank 1", *words)
    assert node.events("init") == []


def test_a_bad_file_stops_every_rank_with_file_and_line(node, build, mpi):
    node.configure("# fine\n[host elsewhere]\nmethd = mask\n")
    node.launch(mpi, 3, build.probe(mpi), "init", "work").stopped("job.conf:3", "methd", "'method'")
    assert node.events("mpi") == []


def test_one_rank_at_fault_stops_the_whole_job(node, build, mpi):
    faulty = node.script("faulty", f'[ "${mpi.rank_variable}" = 2 ] && export GPUAFFINITY_MAP=x\n'
                                   f'exec "{build.probe(mpi)}" init')
    node.launch(mpi, 4, faulty, timeout=30).stopped("rank 2: error: GPUAFFINITY_MAP")


@only_for(lambda mpi: not mpi.is_open_mpi and not mpi.is_intel)
def test_one_rank_at_fault_stops_the_job_under_pmi_port(node, build, mpi):
    faulty = node.script("faulty", '[ "$PMI_ID" = 1 ] && export GPUAFFINITY_MAP=x\n'
                                   f'exec "{build.probe(mpi)}" init')
    node.launch(mpi, 2, "-pmi-port", faulty, timeout=30).stopped("GPUAFFINITY_MAP")


def test_a_misspelt_variable_warns_once_or_stops_under_strict(node, build, mpi):
    node.env.update(GPUAFFINITY_POLCY="block", GPUAFFINITY_ROOT="/opt/x")
    node.launch(mpi, 3, build.probe(mpi), "init").warned("POLCY", "GPUAFFINITY_POLICY?")
    node.launch(mpi, 3, COMMAND, "run", build.probe(mpi), "init").warned("POLCY")
    node.run(build.probe(), "work", **as_rank(2), **settings(strict=1)).stopped("POLCY", "strict")


def test_the_json_report(node, build, mpi):
    reports = node.launch(mpi, 2, build.probe(mpi), "init", **settings(report="json")).ok().reports
    assert reports[1] == {
        **dict.fromkeys(["ensemble", "task_runner", "waited_seconds", "mps_share", "threads", "account", "attempt"]),
        "host": socket.gethostname(), "pid": reports[1]["pid"], "launcher": mpi.launcher, "rank": 1,
        "local_rank": 1, "local_size": 2, "policy": "local-rank", "method": "select", "redirected": False,
        "context": "early", "visible": None, "cpus": None, "numa": None, "nics": None, "warnings": [],
        "gpus": [{"index": 1, "uuid": node.uuid(1), "pci": "0000:2a:00.0", "name": "Simulated GPU"}],
        "codes": [], "event": "start", "version": node.command("--version").out.split()[1], "time": reports[1]["time"],
        "job": reports[0]["job"], "user": getpass.getuser(), "program": "probe", "enable": "yes", "world_size": 2,
        "node_gpus": 4, "node_cpus": len(os.sched_getaffinity(1)), "context_ready": True,
        "affinity": re.search(r"Cpus_allowed_list:\s*(.*)", Path("/proc/self/status").read_text())[1], "mps": "off",
        "launch": reports[0]["launch"], "usable_gpus": 4, "settings": {"report": "json"},
        "id": reports[1]["id"], "can_fold": False,
        "overrides": "GPUAFFINITY_REPORT", "config": None, "driver_version": "580.1.02", "cuda_version": "13.0"}
    assert re.fullmatch(r"20\d\d-\d\d-\d\dT\d\d:\d\d:\d\dZ", reports[1]["time"]) and reports[0]["job"]
    assert {report["pid"] for report in reports} == {event["pid"] for event in node.events("mpi")}


def test_the_text_report(node, build, mpi):
    node.configure("report = text\nmap = none,2")
    lines = sorted(node.launch(mpi, 2, build.probe(mpi), "init").ok().messages)
    lead, origin = f"gpuaffinity: {socket.gethostname()} rank", f"map ({node.directory}/job.conf:2)"
    assert lines == [f"{lead} 0: no GPU, {origin}",
                     f"{lead} 1: GPU 2 (Simulated GPU, 0000:3a:00.0), {origin}, method mask, "
                     "context made before MPI"]


def test_json_stays_valid_whatever_names_and_messages_hold(node, build):
    name = 'a"b\\c\td é \udcff'
    report, = node.run(build.probe(), "work", SIM_NAME=name, MPI_LOCALRANKID='"\n\udcfe',
                       **settings(report="json")).ok().reports
    assert report["gpus"][0]["name"] == 'a"b\\c\td é \ufffd'
    assert "MPI_LOCALRANKID" in report["warnings"][0]


def test_report_files_are_appended_to(node, build):
    pattern = settings(report="json", report_file="a b;$x-%h-%r-%%.json")
    for _ in range(2):
        node.run(build.probe(), "work", **as_rank(1, world=5, world_size=8), **pattern).silent()
    text = (node.directory / f"a b;$x-{socket.gethostname()}-5-%.json").read_text()
    assert [json.loads(line)["rank"] for line in text.splitlines()] == [5, 5]


@pytest.mark.parametrize("steps", [["count"], ["count", "fork", "work"], ["work", "thread", "work"]])
@pytest.mark.parametrize("method", ["mask", "select"])
def test_a_rank_reports_once(node, build, steps, method):
    result = node.run(build.probe(), *steps, **as_rank(1), **settings(report="json", method=method))
    assert len(result.reports) == 1


def test_help_manual_and_site_file_cover_every_setting(node):
    keys = re.findall(r"^  --([a-z-]+) VALUE$", node.command("--help").ok().out, re.M)
    assert {"policy", "usage"} < set(keys) and len(keys) == len(set(keys))
    for path, form in [("docs/settings.md", "| `{}` |"), ("conf/gpuaffinity.conf", "# {} = "),
                       ("docs/man/gpuaffinity.conf.5", "\n.B {}\n")]:
        text = (ROOT / path).read_text().replace("\\-", "-")
        assert [key for key in keys if form.format(key) not in text] == [], path


def test_a_message_cites_the_flag_that_was_typed_once_for_a_node(node, build, mpi):
    node.use(mpi)
    result = node.command("run", "--map", 9, mpi.mpirun, "-n", 4, build.probe(mpi), "init")
    message, = result.messages
    assert result.status and "--map: map = '9'" in message and "GPUAFFINITY" not in message


def test_a_name_is_suggested_only_when_it_is_close(node, build):
    assert "--cpus" not in node.command("plan", "--nodes", 2).stopped("--nodes").err
    node.command("plan", "--polcy", "block").stopped("--policy")
    node.run(build.probe(), "work", **as_rank(0), GPUAFFINITY_COLOUR=1).warned("lists the settings")


@pytest.mark.parametrize("key, on, off", [
    ("mps", "auto", "keep"), ("mps-share", "auto", "all"), ("context", "early", "lazy"), ("cpus", "near", "keep"),
    ("memory", "near", "keep"), ("nic", "near", "keep"), ("threads", "cores", "keep"), ("report", "text", "off"),
    *((key, None, "none") for key in ("max-per-gpu", "gpu-memory", "cpu-ranks", "export", "cpu-export"))])
def test_yes_and_no_mean_what_people_expect(node, key, on, off):
    def plan(word):
        return node.command("plan", "-n", 1, "--gpus", 1, "--json", f"--{key}", word)
    for word, meant in {"yes": on, "ON": on, "No": off, "off": off}.items():
        assert plan(word).ok().reports[0]["settings"][key] == meant if meant else plan(word).stopped(key)


def test_a_number_stays_a_number(node):
    assert node.command("plan", "-n", 1, "--json", "--cpu-ranks", 0).ok().reports[0]["gpus"] == []


@only_system_mpich
def test_mps_may_stand_alone(node, build, mpi, with_mps_control):
    node.use(mpi)
    result = node.command("run", "--report=json", "--mps", "mpirun", "-n", 2, build.probe(mpi), "init", "work",
                          SIM_GPUS=1)
    assert [report["mps"] for report in result.warned(times=0).reports] == ["started"] * 2
