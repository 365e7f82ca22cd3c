"""What `method = auto` comes to, and what it leaves alone."""
import pytest
from harness import COMMAND, as_rank, only_system_mpich, settings
from working_jobs import FORMS, LOCAL, SPREAD, Job


@only_system_mpich
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("variables", [
    {}, {"CUDA_VISIBLE_DEVICES": " 3,1, 2,"}, {"CUDA_DEVICE_ORDER": "FASTEST_FIRST"}, {"SIM_PROHIBITED": 1}], ids=str)
def test_the_list_and_the_order_stay_as_they_are(node, build, mpi, form, variables):
    job = Job("init work count env=CUDA_VISIBLE_DEVICES env=CUDA_DEVICE_ORDER", "", variables=variables, ranks=3)
    ours = job.launch(node, build, mpi, form).warned(times=0)
    assert len(set(node.gpus("work").split())) == 3
    assert sorted(ours.lines) == sorted(job.launch(node, build, mpi, None).lines)


@pytest.mark.parametrize("ranks, flags, method", [
    (8, "", "select"), (4, "--policy block", "select"), (4, "--policy first-free", "select"),
    (8, "--map 3,2,1,0", "select"), (4, "--devices 2,3", "select"), (8, "--policy block", "mask"),
    (8, "--policy first-free", "mask"), (4, "--map 0,0,1,1", "mask"), (2, "--gpus-per-rank 2", "mask"),
    (5, "--cpu-ranks 4", "mask"), (4, "--program singularity", "mask")])
def test_auto_masks_only_where_one_list_cannot_serve(node, ranks, flags, method):
    assert node.command("plan", "--json", "-n", ranks, *flags.split()).ok().reports[0]["method"] == method


@pytest.mark.parametrize("kind", ["static", "setuid", "container"])
def test_a_program_out_of_the_librarys_reach_gets_its_gpu_behind_run(node, build, kind):
    source = node.write("show.c",
                        'char *getenv(); int puts(); int main(void) { puts(getenv("CUDA_VISIBLE_DEVICES")); }')
    program = build("apptainer" if kind == "container" else kind, source, *["-static"] * (kind == "static"))
    program = node.write(program.name, program.read_bytes(), 0o4755 if kind == "setuid" else 0o755)
    assert node.command("run", program, **as_rank(2)).lines == ["2"]


@only_system_mpich
@pytest.mark.parametrize("form", FORMS)
def test_a_rank_that_was_given_one_gpu_may_pick_its_local_rank(node, build, mpi, form):
    Job("init check ask=local set=local work", "", runtime="13", wrapper=f'CUDA_VISIBLE_DEVICES={LOCAL} "$@"').launch(
        node, build, mpi, form).silent()
    node.expect(SPREAD, mpi)


@only_system_mpich
def test_but_not_where_the_whole_job_has_one(node, build, mpi):
    result = node.launch(mpi, 2, build.probe(mpi), "init", "set=local", CUDA_VISIBLE_DEVICES=2)
    assert result.lines == ["refused cudaSetDevice 101"]


@pytest.mark.parametrize("variables, gpu", [
    ({}, 2), ({"CUDA_VISIBLE_DEVICES": "0,2"}, 1), ({"CUDA_VISIBLE_DEVICES": "0,2", **settings(method="mask")}, 1),
    ({"CUDA_DEVICE_ORDER": "FASTEST_FIRST", **settings(map="3,0")}, 0), ({"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, 1)],
                         ids=str)
def test_among_unlike_gpus_numbers_mean_what_the_driver_means(node, build, variables, gpu):
    order = f"CUDA_DEVICE_ORDER={variables.get('CUDA_DEVICE_ORDER', '(unset)')}"
    result = node.run(COMMAND, "run", "--export=MEANT=%g", build.probe(), "work", "env=MEANT", "env=CUDA_DEVICE_ORDER",
                      SIM_LAST_IS_FASTEST=1, **as_rank(1, 2), **variables).warned(times=0)
    assert (node.gpus("work"), result.lines) == (str(gpu), [f"MEANT={gpu}", order])


@only_system_mpich
def test_between_unlike_gpus_there_is_no_redirect_and_one_warning(node, build, mpi):
    node.launch(mpi, 4, build.probe(mpi), "init", "set=0", "work", SIM_LAST_IS_FASTEST=1).warned("method = mask")
    assert node.gpus("work") == "3 3 3 3"


@pytest.mark.parametrize("exclusive, started", [(None, 2), ("0,1,2,3", 5)])
def test_in_exclusive_mode_one_shared_gpu_brings_all_ranks_under_the_daemon(node, exclusive, started):
    reports = node.command("plan", "--json", "-n", 5, "--mps", "auto", SIM_EXCLUSIVE=exclusive).ok().reports
    assert [report["mps"] for report in reports].count("started") == started


@only_system_mpich
@pytest.mark.parametrize("method", ["auto", "mask"])
def test_a_list_of_its_own_counts_in_the_users_order_behind_run(node, build, mpi, method):
    Job("list=local init check work", "").launch(node, build, mpi, "mpirun run", SIM_LAST_IS_FASTEST=1,
                                                 CUDA_DEVICE_ORDER="FASTEST_FIRST", **settings(method=method)).silent()
    node.expect("3 2 1 0", mpi)
