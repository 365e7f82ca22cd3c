"""Every way in which a program first reaches MPI or CUDA."""
import pytest
from harness import (DRIVER_FILE, PROGRAMS, WITNESS, as_rank, need, only_for, runtime_flags,
                     settings, shared_runtime, toolkit_files, witness_flags)

SPREAD = "0 1 2 3"


@pytest.mark.parametrize("steps", ["init work", "init_thread work", "work init", "ask=0 init work"])
@pytest.mark.parametrize("runtime", ["static", "12"])
def test_c(node, build, mpi, runtime, steps):
    node.launch(mpi, 4, build.probe(mpi, runtime), *steps.split()).silent()
    node.expect(SPREAD, mpi)


@only_for(lambda mpi: mpi.has_sessions)
def test_sessions(node, build, mpi):
    node.launch(mpi, 4, build.probe(mpi), "session", "work").silent()
    node.expect(SPREAD, mpi)


@pytest.mark.parametrize("arguments", [[], ["thread"]], ids=["init", "init_thread"])
def test_fortran_through_each_binding(node, build, mpi, arguments):
    need(mpi.fc[0], "gfortran")
    for binding in mpi.bindings:
        program = build("fortran", f"-D{binding}", PROGRAMS / "fortran.F90", *witness_flags(),
                        *runtime_flags("13"), compiler=mpi.fc, mpi=mpi)
        node.forget()
        node.launch(mpi, 4, program, *arguments).silent()
        node.expect(SPREAD, mpi)


@only_for(lambda mpi: mpi.pythons)
@pytest.mark.parametrize("witness", [[], [WITNESS]], ids=["alone", "witnessed"])
def test_mpi4py(node, mpi, witness):
    python = mpi.python_with_mpi4py() or pytest.skip("mpi4py is not installed for this MPI")
    result = node.launch(mpi, 4, python, PROGRAMS / "with_mpi4py.py", shared_runtime(), *witness,
                         SIM_MPI="asks", **settings(report="text")).ok()
    node.expect(SPREAD, mpi, before_mpi=bool(witness))
    # Some builds of MPI look for the driver themselves.
    phrases = ["context made before MPI"] + ["MPI asked for no context"] * (not witness)
    assert sum(result.err.count(f"method select, {phrase}\n") for phrase in phrases) == 4


@pytest.mark.parametrize("runtime", ["static", "11.0", "12", "13"])
def test_cuda_program_with_no_mpi_under_a_launcher(node, build, mpi, runtime):
    node.launch(mpi, 6, build.probe(None, runtime), "work").silent()
    node.expect("0 1 2 3 0 1", mpi, before_mpi=False)


@pytest.mark.parametrize("way", ["linked", "dlsym", "default", "proc", "proc_v2"])
def test_driver_api(node, build, way):
    node.run(build.program("driver_api.c", DRIVER_FILE), way, **as_rank(2), **settings(method="mask")).silent()
    assert [event["CUDA_VISIBLE_DEVICES"] for event in node.events("init")] == ["2"]


@pytest.mark.parametrize("pattern", ["lib*/libcudart.so.1[123]", "lib*/libcudart.so.11.0",
                                     "lib*/libcudart_static.a"])
def test_nvidias_runtime_has_the_mask_in_place_at_cuinit(node, build, pattern):
    for runtime in toolkit_files(pattern) or pytest.skip(f"no CUDA Toolkit has {pattern}"):
        node.forget()
        # It goes on to fail, for want of the real driver's private tables.
        node.run(build.probe(None, runtime), "work", **as_rank(2), **settings(method="mask")).ok()
        assert [event["CUDA_VISIBLE_DEVICES"] for event in node.events("init")] == ["2"], runtime


def test_a_process_with_no_rank_is_left_alone_at_cuda(node, build):
    node.configure("policy = first-free\nreport = text\n")
    result = node.run(build.probe(), "count", "env=CUDA_VISIBLE_DEVICES", SIM_BUSY=0).ok()
    assert (result.lines, result.err) == (["count 4", "CUDA_VISIBLE_DEVICES=(unset)"], "")


def test_a_broken_file_does_not_stop_a_process_that_is_left_alone(node, build):
    node.configure("policy = frist-free\n")
    node.run(build.probe(), "work").silent()
    node.run(build.probe(), "work", **settings(policy="frist-free")).stopped("frist-free")


@only_for(lambda mpi: not mpi.is_intel)  # which does not start without its launcher's variables
def test_a_singleton_takes_the_first_free_gpu_unless_its_cuda_has_started(node, build, mpi):
    node.use(mpi)
    node.run(build.probe(mpi), "init", "work", SIM_BUSY="0,1").silent()
    node.expect("2")
    node.forget()
    node.run(build.probe(mpi), "count", "init", "work", SIM_BUSY="0,1").ok()
    assert (node.gpus("mpi"), node.gpus("work")) == ("none", "0")


def test_a_malformed_rank_warns_and_never_means_rank_0(node, build):
    node.run(build.probe(), "work", MPI_LOCALRANKID="zero", SIM_BUSY=0).warned("MPI_LOCALRANKID")
    assert node.gpus("work") == "1"


def test_launchers_never_act(node, build):
    for name in ("hydra_pmi_proxy", "orted", "srun", "mpirun"):
        daemon = node.write(name, build.probe().read_bytes(), 0o755)
        assert node.run(daemon, "count", **as_rank(1)).ok().lines == ["count 4"]


def test_cuda_that_started_before_the_choice_is_a_warning(node, build, mpi):
    early = build.library("hidden_start.c")
    result = node.launch(mpi, 2, build.probe(mpi, "13", "-Wl,--no-as-needed", early), "init", "work")
    result.warned("CUDA was started before", "gpuaffinity run")
    assert node.gpus("work") == "0 0"
