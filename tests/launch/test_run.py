"""gpuaffinity run."""
import shutil
import signal

import pytest
from harness import BUILD, COMMAND, LIBRARY, ROOT, as_rank, only_for, settings, static_program

FORWARDED = "LD_PRELOAD,GPUAFFINITY_FROM_FLAGS"


def test_run_becomes_the_command(node):
    arguments = ["a b", "", "$(x);'\"", "--map", "*"]
    script = 'echo $$; cat; printf "[%s]" "$@"; exit 7'
    process = node.start(COMMAND, "run", "--", "sh", "-c", script, "sh", *arguments, **as_rank(1))
    out, err = process.communicate("input\n")
    assert (process.returncode, err) == (7, "")
    assert out == f"{process.pid}\ninput\n" + "".join(f"[{word}]" for word in arguments)
    assert node.command("run", "sh", "-c", "kill -TERM $$").status == -signal.SIGTERM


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
    (["--wait", "a", "--export=NONE"], {}, "--wait|a|--export=LD_PRELOAD|a|--export=X|"),
    (["--debugger-test"], {}, "--debugger-test|a|--export=X|"), (["--external"], {}, "--external|a|--export=X|"),
    (["--partition", "a", "--export=NONE"], {}, "--partition|a|--export=LD_PRELOAD|a|--export=X|"),
])
def test_run_extends_sruns_export_list(node, flags, variables, expected):
    srun = node.script("bin/srun", 'printf "%s|" "$@"; printf %s "$SLURM_EXPORT_ENV"')
    node.script("bin/a", "")
    result = node.command("run", srun, *flags, "a", "--export=X", PATH=srun.parent, **variables)
    assert result.ok().out == expected.replace("LD_PRELOAD", FORWARDED)


@pytest.mark.parametrize("directive, variables", [("#SBATCH --export=NONE", {}), ("", {"SBATCH_EXPORT": "NONE"})])
def test_run_extends_sbatchs_export_list(node, directive, variables):
    sbatch = node.script("bin/sbatch", 'printf %s "$SBATCH_EXPORT"')
    assert node.command("run", sbatch, node.script("job", directive), **variables).ok().out == FORWARDED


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


@only_for(lambda mpi: not mpi.is_intel)
@pytest.mark.parametrize("job", ["mpirun", "pbs"])
def test_job_scripts(node, build, mpi, job):
    node.use(mpi)
    node.script("app", f'exec "{build.probe(mpi)}" init work')
    node.run("sh", ROOT / f"conf/jobs/{job}.sh", 3, "./app", APP="./app", PBS_O_WORKDIR=node.directory,
             PBS_NODEFILE=node.write("nodes", "localhost\n" * 3), LD_PRELOAD=None,
             PATH=f"{BUILD}:{node.env['PATH']}").ok()
    node.expect("0 1 2", mpi)


def test_an_mpiexec_that_is_not_hydra_gets_none_of_its_flags(node):
    pals, other = (node.script(f"{place}/mpiexec", 'printf "%s\\n" "$@"') for place in ("cray/pals/1.2/bin", "other"))
    app = node.script("app", "")
    assert node.command("run", pals, "--envnone", app).warned(times=0).lines == [
        "--env", f"LD_PRELOAD={LIBRARY}", "--env", "GPUAFFINITY_FROM_FLAGS=run", "--envnone", str(app)]
    assert node.command("run", pals, app, HYDRA_ENV="none").ok().lines == [str(app)]
    assert node.command("run", other, "--envnone", app).warned("limits").lines == ["--envnone", str(app)]
