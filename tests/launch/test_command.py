"""gpuaffinity run, devices, plan and doctor."""
import os
import shutil
import signal
import socket

import pytest
from harness import (BUILD, COMMAND, LIBRARY, ROOT, as_planned, as_rank, need, only_for, settings,
                     toolkit_files)


def test_run_becomes_the_command(node):
    arguments = ["a b", "", "$(x);'\"", "--map", "*"]
    script = 'echo $$; cat; printf "[%s]" "$@"; exit 7'
    process = node.start(COMMAND, "run", "--", "sh", "-c", script, "sh", *arguments, **as_rank(1))
    out, err = process.communicate("input\n")
    assert (process.returncode, err) == (7, "")
    assert out == f"{process.pid}\ninput\n" + "".join(f"[{word}]" for word in arguments)
    assert node.command("run", "sh", "-c", "kill -TERM $$").status == -signal.SIGTERM


@pytest.mark.parametrize("argv, status, words", [
    ([], 125, ["run, devices, plan, doctor, summary or selftest"]),
    (["mpirun"], 125, ["'mpirun' is no subcommand"]),
    (["run"], 125, ["needs a command"]),
    (["run", "--polcy", "block", "true"], 125, ["--polcy", "--policy"]),
    (["run", "--gpus", "2", "true"], 125, ["'--gpus' is no flag"]),
    (["run", "--map"], 125, ["--map needs a value"]),
    (["run", "--policy", "blok", "touch", "started"], 125, ["--policy", "'blok'", "first-free"]),
    (["run", "--report", "jsn", "true"], 125, ["'jsn'", "json"]),
    (["run", "--config", "absent", "mpirun", "touch", "started"], 125, ["--config", "absent"]),
    (["run", "no-such-program"], 127, ["no-such-program", "PATH"]),
    (["run", "./crlf"], 127, ["CRLF"]),
    (["run", "./plain"], 126, ["Permission denied"]),
    (["plan"], 125, ["-n 8"]),
    (["plan", "-n", "0"], 125, ["1 to 65536"]),
    (["plan", "-n", "2", "--map", "9"], 125, ["no GPU 9"]),
    (["plan", "-n", "2", "--json=no"], 125, ["takes no value"]),
    (["devices", "extra"], 125, ["unexpected argument"]),
], ids=str)
def test_mistakes(node, argv, status, words):
    node.write("plain", "true")
    node.write("crlf", "#!/bin/sh\r\n", 0o755)
    result = node.command(*argv)
    assert (result.status, result.out) == (status, "")
    assert all(word in result.messages[0] for word in words), result.err
    assert not (node.directory / "started").exists()


def test_help_and_version(node):
    assert node.command("--version").ok().out.startswith("gpuaffinity 0.")
    assert "gpuaffinity run mpirun -n 8 ./app" in node.command("--help").ok().out
    assert "--topology" in node.command("plan", "--help").out
    assert "--topology" not in node.command("run", "-h").out


def test_run_puts_the_library_first_and_keeps_the_rest(node, build):
    other = build.library("empty.c")
    result = node.command("run", "printenv", "LD_PRELOAD", LD_PRELOAD=f"{other} {LIBRARY}")
    assert result.ok().lines == [f"{LIBRARY}:{other}"]


def test_run_makes_paths_absolute_without_resolving_links(node):
    real = node.script("real/show", 'echo "$0"; printenv GPUAFFINITY_CONFIG GPUAFFINITY_REPORT_FILE').parent
    node.write("real/a.conf", "")
    link = node.directory / "a 100% $link;"
    link.symlink_to(real)
    result = node.command("run", "--config", "a.conf", "--report-file", "r-%r", "./show", cwd=link, PWD=link)
    assert result.ok().lines == [f"{link}/show", f"{link}/a.conf", f"{str(link).replace('%', '%%')}/r-%r"]


def test_run_before_a_launcher_chooses_nothing_and_names_the_program_absolutely(node):
    launcher = node.script("bin/mpirun_rsh", 'printf "%s|" "$@" "$CUDA_VISIBLE_DEVICES"')
    node.script("app", "")
    result = node.command("run", launcher, "-n", 2, "./app", "./app", ":", "./app", **as_rank(1))
    assert result.ok().out == f"-export|-n|2|{node.directory}/app|./app|:|{node.directory}/app||"
    assert node.command("run", launcher, "-wdir", "/", "./app").out == "-export|-wdir|/|./app||"


@pytest.mark.parametrize("flags, variables, expected", [
    (["--export=NONE"], {}, "--export=LD_PRELOAD|a|--export=X|"),
    (["--export", "A=1"], {}, "--export|A=1,LD_PRELOAD|a|--export=X|"),
    (["--export=ALL,A=1"], {}, "--export=ALL,A=1|a|--export=X|"),
    ([], {"SLURM_EXPORT_ENV": "NONE"}, "a|--export=X|LD_PRELOAD"),
    (["--export=NIL", "a", ":", "--export=NONE"], {}, "--export=LD_PRELOAD|a|:|--export=LD_PRELOAD|a|--export=X|"),
    (["--partition", "a", "--export=NONE"], {}, "--partition|a|--export=LD_PRELOAD|a|--export=X|"),
])
def test_run_extends_sruns_export_list(node, flags, variables, expected):
    srun = node.script("bin/srun", 'printf "%s|" "$@"; printf %s "$SLURM_EXPORT_ENV"')
    node.script("bin/a", "")
    result = node.command("run", srun, *flags, "a", "--export=X", PATH=srun.parent, **variables)
    assert result.ok().out == expected


@pytest.mark.parametrize("directive, variables", [("#SBATCH --export=NONE", {}), ("", {"SBATCH_EXPORT": "NONE"})])
def test_run_extends_sbatchs_export_list(node, directive, variables):
    sbatch = node.script("bin/sbatch", 'printf %s "$SBATCH_EXPORT"')
    assert node.command("run", sbatch, node.script("job", directive), **variables).ok().out == "LD_PRELOAD"


@pytest.mark.parametrize("text, warnings", [
    ("date\n#SBATCH --export=NONE", 0), ("#SBATCH --export=NONE\n#SBATCH hetjob\n#SBATCH --export=A", 1)])
def test_run_switches_on_no_directive_that_sbatch_would_not_apply(node, text, warnings):
    sbatch = node.script("bin/sbatch", 'printf %s "$SBATCH_EXPORT"')
    assert node.command("run", sbatch, node.script("job", text)).warned(times=warnings).out == ""


@pytest.mark.parametrize("switch", ["--whole", "--send-libs", "--async", "--interactive"])
def test_a_program_after_one_of_sruns_switches_keeps_its_arguments(node, switch):
    srun = node.script("bin/srun", 'echo "$@"')
    assert node.command("run", srun, switch, "true", "--export=X").ok().lines == [f"{switch} true --export=X"]


@pytest.mark.parametrize("command", [
    ["sbatch", "--export-file=list"], ["sbatch", "--export=NIL"], ["flux", "run", "--env-remove=LD_*"],
    ["flux", "run", "--env", "-LD_*"], ["flux", "run", "--env-file=rules"], ["flux", "run", "--env=^rules"]], ids=str)
def test_run_says_where_it_cannot_reach_other_nodes(node, command):
    node.command("run", node.script(command[0], ""), *command[1:], "true").warned("other nodes", "in front of the")


def test_run_before_mpirun_and_as_a_rank(node, build, mpi):
    node.use(mpi)
    program = node.write("my app $1", build.probe(mpi).read_bytes(), 0o755)
    node.command("run", "--map", "3,1", mpi.mpirun, "-n", 2, f"./{program.name}", "init", "work").silent()
    node.expect("3 1", mpi)
    node.forget()
    node.launch(mpi, 2, COMMAND, "run", "--map=2,0", "--strict", program, "init", "work", LD_PRELOAD=None).silent()
    node.expect("2 0", mpi)


def test_a_program_missing_for_one_rank_stops_the_job(node, build, mpi):
    result = node.launch(mpi, 2, COMMAND, "run", build.probe(mpi), "init", ":", "-n", 1, COMMAND, "run", "./absent",
                         timeout=30)
    assert result.status != 0 and "cannot run './absent'" in result.err


def test_run_as_a_rank_chooses_before_the_program_starts(node, build):
    show = ["sh", "-c", 'echo "${CUDA_VISIBLE_DEVICES-unset}/${CUDA_DEVICE_ORDER-unset}/$A$B"']
    node.env.update(as_rank(2))
    assert node.command("run", "--export", "B=%g", *show, **settings(export="A=a")).lines == ["unset/unset/a2"]
    assert node.command("run", "--method", "mask", *show).lines == ["2/PCI_BUS_ID/"]
    assert node.command("run", "--enable", "no", *show, **settings(config="absent")).lines == ["unset/unset/"]
    python = node.write("solver.py", "#!/usr/bin/env python3\nimport os; print(os.environ['B'])", 0o755)
    assert node.command("run", "--export", "B=%g", python).lines == ["2"]


def static_program(node, build):
    source = node.write("static.c", '#include <stdio.h>\n#include <stdlib.h>\n'
                                    'int main(void) { return puts(getenv("CUDA_VISIBLE_DEVICES")) < 0; }')
    return build("static", "-static", source)


def test_run_binds_and_reports_for_a_static_program(node, build):
    result = node.command("run", "--report", static_program(node, build), **as_rank(3))
    assert result.ok().lines == ["3"] and "rank 3: GPU 3" in result.err


@pytest.mark.parametrize("directory", ["with space", "with:colon", "$ORIGIN"])
def test_a_library_path_that_ld_preload_cannot_hold(node, directory):
    place = node.directory / directory
    place.mkdir()
    command = shutil.copy(COMMAND, place)
    shutil.copy(LIBRARY, place)
    node.run(command, "run", "true", LD_PRELOAD=None).stopped("LD_PRELOAD cannot hold", directory)
    assert node.run(command, "doctor", LD_PRELOAD=None).status == 1


def test_devices(node):
    node.env.update(SIM_MIG="1=1", SIM_PROHIBITED=2, SIM_EXCLUSIVE=3, CUDA_VISIBLE_DEVICES="1,2,3")
    answer, = node.command("devices", "--json").ok().reports
    assert (answer["host"], answer["reason"]) == (socket.gethostname(), None)
    assert [(gpu["index"], gpu["memory_mib"], gpu["compute_mode"], gpu["mig"], gpu["usable"])
            for gpu in answer["gpus"]] == [
        (0, 81920, "default", "off", False), (1, None, "default", "on", False),
        (1, 10240, "default", "instance", True), (2, 81920, "prohibited", "off", False),
        (3, 81920, "exclusive", "off", True)]
    text = node.command("devices").ok().out
    assert "GPU 0  Simulated GPU, 81920 MiB: not usable, outside CUDA_VISIBLE_DEVICES" in text
    assert f"{answer['gpus'][4]['uuid']}  0000:4a:00.0" in text
    assert node.events("init") == []


def test_devices_without_nvml_asks_the_driver_and_makes_no_context(node):
    assert len(node.command("devices", "--json", SIM_FAIL="nvmlInit_v2=12").ok().reports[0]["gpus"]) == 4
    assert node.events("context") == []


@pytest.mark.parametrize("variables, why", [
    ({"SIM_STUB": 1}, "stub"), ({"SIM_GPUS": 0}, "finds no GPU"), ({"CUDA_VISIBLE_DEVICES": ""}, "names no GPU"),
    ({"SIM_PROHIBITED": "0,1,2,3"}, "prohibited")])
def test_devices_says_why_there_is_none(node, variables, why):
    out = " ".join(node.command("devices", **variables).warned(times=0).out.split())
    assert "has no CUDA device" in out and why in out


@pytest.mark.parametrize("ranks, variables", [
    (6, {}), (1, {}), (6, settings(policy="block", cpu_ranks="1")), (3, settings(map="none,3+1")),
    (3, settings(devices="3,0,1,2", gpus_per_rank=2, method="select", context="lazy")),
    (3, {"CUDA_VISIBLE_DEVICES": "GPU-03,GPU-01", "GPUAFFINITY_POLCY": "x"}), (4, {"SIM_MIG": "0=2"}),
    (3, {"SIM_FAIL": "nvmlInit_v2=12"}), (2, {"SIM_GPUS": 0}),
], ids=str)
def test_plan_equals_the_real_report(node, build, mpi, ranks, variables):
    node.env.update(variables, **settings(report="json"))
    real = node.launch(mpi, ranks, build.probe(mpi), "init").ok().reports
    planned = node.command("plan", "-n", ranks, "--json").ok().reports
    assert planned == list(map(as_planned, real))
    assert len(planned) == ranks


def test_plan_on_a_login_node_says_what_decided_and_names_idle_and_shared_gpus(node):
    node.configure("[host gpu-*]\nmap = 1,none,1,2\n")
    result = node.command("plan", "-n4", "--gpus=4", "--host", "gpu-7", "--program", "lmp", SIM_STUB=1)
    lines = [" ".join(line.split()) for line in result.ok().lines]
    assert f"1 none map ({node.directory}/job.conf:2)" in lines
    assert any(line.startswith("method = select (built-in.conf:") for line in lines)
    assert {"Idle: GPU 0, GPU 3", "Shared: GPU 1 (2 ranks)", "policy = local-rank", "mps = auto"} <= set(lines)


def doctor(node, *argv, status=0, **variables):
    result = node.command("doctor", *argv, **variables)
    assert result.status == status, result.out + result.err
    return " ".join(result.out.split())


@pytest.mark.parametrize("variables, status, words", [
    ({}, 0, ["ok driver", "ok NVML", "libgpuaffinity.so loads"]),
    ({"SIM_STUB": 1}, 0, ["stub", "cure: on GPU nodes"]),
    ({"SIM_FAIL": "cuInit=802"}, 1, ["BROKEN driver", "cure: have nvidia-fabricmanager"]),
    ({"SIM_FAIL": "nvmlInit_v2=18"}, 1, ["nvmlInit_v2 failed", "risk NVML"]),
    ({"CUDA_VISIBLE_DEVICES": "0,7,1"}, 1, ["only 1 of 3"]),
    ({"CUDA_VISIBLE_DEVICES": ""}, 0, ["hides every GPU"]),
    ({"CUDA_VISIBLE_DEVICES": "GPU-01", **as_rank(0)}, 0, ["MPICH reads every UUID"]),
    ({"MPI_LOCALRANKID": "x"}, 1, ["BROKEN launcher", "MPI_LOCALRANKID"]),
    ({"SLURM_GPUS_PER_TASK": 1}, 0, ["CUDA IPC", "cure: srun --gpu-bind=none"]),
    (settings(policy="blok"), 1, ["BROKEN config", "cure: use local-rank"]),
    (settings(map="9"), 1, ["no GPU 9"]),
    ({"LD_PRELOAD": "/absent/libgpuaffinity.so"}, 1, ["does not find"]),
], ids=str)
def test_doctor_on_the_node(node, variables, status, words):
    said = doctor(node, status=status, **variables)
    assert [word for word in words if word not in said] == [], said
    assert node.events("context") == []


def test_doctor_on_programs(node, build, mpi):
    node.use(mpi)
    said = doctor(node, build.probe(mpi, "static"))
    assert ("links Open MPI" if mpi.is_open_mpi else "links MPICH") in said
    assert "runtime is static" in said and "method = select" not in said
    assert "cure: method = select" in doctor(node, "--method", "mask", build.probe(mpi, "static"))
    assert ("Open MPI passes neither" in said) == mpi.is_open_mpi
    node.configure("[library libcudart*]\nmethod = select")
    said = doctor(node, build.probe(mpi))
    assert "runtime is shared" in said and "job.conf:1: [library libcudart*] matches" in said


def test_doctor_knows_nvidias_static_runtime(node, build):
    runtimes = toolkit_files("lib*/libcudart_static.a") or pytest.skip("no CUDA Toolkit is installed")
    assert "runtime is static" in doctor(node, build.probe(None, runtimes[0]))


def test_doctor_reads_programs_without_running_them(node, build):
    probe = build.probe().read_bytes()
    assert "linked statically" in doctor(node, static_program(node, build), status=1)
    assert "setuid" in doctor(node, node.write("setuid", probe, 0o4755), status=1)
    assert "cannot read" in doctor(node, "absent", status=1)
    for length in (4, 70, 900):
        assert "damaged" in doctor(node, node.write("cut", probe[:length], 0o755), status=1)
    lacking = node.write("lacking", probe.replace(b"libcudart.so.13\0", b"libcudart.so.99\0"), 0o755)
    assert "needs libcudart.so.99" in doctor(node, lacking, status=1)
    assert "a script for /bin/sh" in doctor(node, node.script("touchy", "touch ran"))
    assert not (node.directory / "ran").exists()
    node.forget()
    doctor(node, build.probe(None, "13", "-Wl,--no-as-needed", build.library("hidden_start.c")))
    assert len(node.events("init")) == 1  # the doctor's own: not even a constructor ran


@only_for(lambda mpi: not mpi.is_intel)
@pytest.mark.parametrize("job", ["mpirun", "pbs"])
def test_job_scripts(node, build, mpi, job):
    node.use(mpi)
    node.script("app", f'exec "{build.probe(mpi)}" init work')
    node.run("sh", ROOT / f"conf/jobs/{job}.sh", 3, "./app", APP="./app", PBS_O_WORKDIR=node.directory,
             PBS_NODEFILE=node.write("nodes", "localhost\n" * 3), LD_PRELOAD=None,
             PATH=f"{BUILD}:{node.env['PATH']}").ok()
    node.expect("0 1 2", mpi)


@pytest.mark.parametrize("line, expected", [
    ("pl", "plan"), ("plan --to", "--topology"), ("run --cpu", "--cpu-export --cpu-ranks --cpus"),
    ("run --policy ''", "local-rank block first-free nearest"), ("run --cpus = ne", "near"), ("run --map ''", ""),
])
def test_completion(node, line, expected):
    need("bash")
    script = (f'. "{ROOT}/conf/completion/gpuaffinity"; COMP_WORDS=(gpuaffinity {line}); '
              'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _gpuaffinity gpuaffinity; echo "${COMPREPLY[@]}"')
    assert node.run("bash", "-c", script, PATH=f"{BUILD}:{os.environ['PATH']}").ok().out == expected + "\n"
