"""Two simulated hosts on loopback, reached through an agent that drops the environment like ssh."""
import subprocess

import pytest
from harness import COMMAND, DRIVER, MPS_CONTROL, NVML, need, only_for, settings, wait_until

UNSHARE = "unshare --map-root-user --uts"
# Open MPI 5's daemons ignore the interface lo, so they get another, in a namespace that leads nowhere.
PRIVATE_NETWORK = """
ip link add v0 type veth peer name v1; ip address add 127.1.0.1/24 dev v0
for link in lo v0 v1; do ip link set $link up; done
exec "$@"
"""
AGENT = """
while case $1 in -*) true ;; *) false ;; esac; do shift; done
host=$1; shift
exec env -i PATH="$PATH" HOME="$HOME" SIM_RECORD="$SIM_RECORD" TMPDIR="$TMPDIR" \\
    LD_LIBRARY_PATH="{libraries}" {unshare} sh -c "hostname other-host && $*"
"""


@pytest.fixture
def two_hosts(node, mpi):
    """The flags for mpirun that put two ranks on each."""
    if subprocess.run([*UNSHARE.split(), "true"], capture_output=True).returncode:
        pytest.skip("user namespaces are not allowed")

    if mpi.is_open_mpi and mpi.major >= 5:
        need("ip")
        node.wrapper = ["unshare", "--map-root-user", "--net", "sh", "-ec", PRIVATE_NETWORK, "sh"]

    node.env["TMPDIR"] = node.directory  # as a namespace's root, a daemon would want the real root's in /tmp
    node.use(mpi)
    # UCX's other shared memory does not cross user namespaces.
    node.env.update(PRTE_MCA_rmaps_default_mapping_policy=None, UCX_TLS="self,sysv")
    agent = node.script("ssh", AGENT.format(unshare=UNSHARE, libraries=f"{DRIVER}:{NVML}"))
    if mpi.is_open_mpi:
        name = "plm_rsh_agent" if mpi.major < 5 else "plm_ssh_agent"
        return ["--mca", name, agent, "--host", "localhost:2,127.0.0.2:2"]
    return ["-launcher", "ssh", "-launcher-exec", agent, "-hosts", "localhost:2,127.0.0.2:2"]


def per_host(node, program, remote_gpus=4):
    """The pause is for Open MPI 5, which at times hangs if a remote rank ends at once, preloaded or not."""
    return node.script("app", f'[ "$(hostname)" = other-host ] && export SIM_GPUS={remote_gpus}\n'
                              f'sleep 0.4\nexec "{program}" "$@"')


def test_run_binds_remote_ranks_and_forwards_every_setting(node, build, mpi, two_hosts):
    node.write("relative.conf", "[host other-host]\ndevices = 3,2,1")
    app = per_host(node, build.probe(mpi))
    node.command("run", "--config", "relative.conf", "--map", "1,0", mpi.mpirun, *two_hosts, "-n", 3,
                 app, "init", "work", ":", "-n", 1, app, "init", "work").silent()
    node.expect("1 0 2 3", mpi)


@only_for(lambda mpi: mpi.is_open_mpi)
def test_open_mpi_leaves_remote_ranks_unbound_without_run(node, build, mpi, two_hosts):
    node.run(mpi.mpirun, *two_hosts, "-n", 4, per_host(node, build.probe()), "work").ok()
    assert node.gpus("work", mpi) == "0 1 0 0"


@only_for(lambda mpi: mpi.is_open_mpi)
@pytest.mark.parametrize("way", ["-x", "flag", "variable", "file", "named file", "delimiter", "app"])
def test_open_mpi_keeps_what_the_user_forwards(node, build, mpi, two_hosts, way):
    flags = two_hosts + {"-x": ["-x", "MINE"], "flag": ["--mca", "mca_base_env_list", "MINE"]}.get(way, [])
    if way == "variable":
        node.env["OMPI_MCA_mca_base_env_list"] = "MINE"
    if way == "file":
        node.write(".openmpi/mca-params.conf", "# site\nmca_base_env_list = MINE\n")
    if way == "named file":
        flags += ["--mca", "mca_base_param_files", node.write("params", "mca_base_env_list=MINE\n")]
    if way == "delimiter":
        node.env.update(OMPI_MCA_mca_base_env_list="MINE", OMPI_MCA_mca_base_env_list_delimiter=",")
    job = ["-n", 4, per_host(node, build.probe()), "work", "env=MINE"]
    if way == "app":
        flags = two_hosts[:3]
        comment = "# version 5 fails on a comment\n" if mpi.major < 5 else ""
        job = ["--app", node.write("appfile", comment + " ".join(map(str, ["-x MINE", *two_hosts[3:], *job, "\n"])))]
    remote = "(unset)" if way == "named file" and mpi.major >= 5 else 1  # as it is without us
    result = node.command("run", mpi.mpirun, *flags, *job, MINE=1)
    assert result.ok().lines == ["MINE=1"] * 2 + [f"MINE={remote}"] * 2
    assert node.gpus("work", mpi) == "0 1 0 1"


@only_for(lambda mpi: not mpi.is_open_mpi)
@pytest.mark.parametrize("flags, variables", [(["-genvnone"], {}), (["-envlist", "test"], {}),
                                              (["-envnone"], {}), ([], {"HYDRA_ENV": "none"})], ids=str)
@pytest.mark.parametrize("written", ["plainly", "in parts", "in a file"])
def test_hydra_forwards_whatever_it_is_told_to_drop(node, build, mpi, two_hosts, flags, variables, written):
    job = [*flags, "-n", 4, build.probe(), "work"]
    if written == "in parts":
        own = [] if flags == ["-genvnone"] else flags
        job = [*flags, "-n", 3, build.probe(), "work", ":", *own, "-n", 1, build.probe(), "work"]
    if written == "in a file":
        job = ["-configfile", node.write("flags", " ".join(map(str, job)) + "\n")]
    node.command("run", "--map", "2,3", mpi.mpirun, *two_hosts, *job, **variables).silent()
    assert node.gpus("work", mpi) == "2 3 2 3"


@only_for(lambda mpi: not mpi.is_open_mpi)
@pytest.mark.parametrize("flags", [["-genvnone", "-genv"], ["-envnone", "-env"]], ids=str)
def test_a_value_that_the_user_gives_hydra_stands(node, build, mpi, two_hosts, flags):
    node.command("run", "--map", "2,3", mpi.mpirun, *two_hosts, *flags, "GPUAFFINITY_MAP", "1,0", "-n", 4,
                 build.probe(), "work").silent()
    assert node.gpus("work", mpi) == "1 0 1 0"


def test_a_host_with_gpus_and_one_without_run_in_silence(node, build, mpi, two_hosts):
    node.command("run", mpi.mpirun, *two_hosts, "-n", 4, per_host(node, build.probe(mpi), 0), "init",
                 **settings(map="3,2")).silent()
    assert node.gpus("mpi", mpi) == "3 2 none none"


def test_each_host_has_its_own_mps_daemons(node, build, mpi, two_hosts):
    node.env["PATH"] = f"{MPS_CONTROL.parent}:{node.env['PATH']}"
    node.command("run", "--mps=auto", "--devices=0", mpi.mpirun, *two_hosts, "-n", 4, per_host(node, build.probe(mpi)),
                 "init", "work").silent()
    assert node.gpus("daemon") == "0 0"
    assert {event["pid"] for event in node.events("client")} >= {event["pid"] for event in node.events("work")}
    wait_until(lambda: len(node.events("quit")) == 2)


@only_for(lambda mpi: mpi.is_open_mpi)
def test_summary_finds_the_ranks_that_the_library_did_not_reach(node, build, mpi, two_hosts):
    job = [mpi.mpirun, *two_hosts, "-n", 4, per_host(node, build.probe()), "work"]

    def findings(*start):
        output = node.run(*start, *job, **settings(report="json")).ok().err
        return node.summary(output, "--json").ok().reports[0]["findings"]
    finding, = findings()
    assert finding["code"] == "missing-ranks" and finding["cure"].startswith("gpuaffinity run ")
    assert findings(COMMAND, "run") == []


def test_devices_answers_once_for_each_host(node, mpi, two_hosts):
    answers = node.run(mpi.mpirun, *two_hosts, "-n", 4, per_host(node, COMMAND, 0), "devices", "--json").ok()
    assert sorted((answer["host"] == "other-host", len(answer["gpus"]))
                  for answer in answers.reports) == [(False, 4), (True, 0)]
