"""Both packages, built from the tarball with the distribution's flags. This installs and removes one."""
import os
import subprocess
from pathlib import Path

import pytest
from harness import MPS_CONTROL, need, settings
from source_tree import after_module_load, make, sh, unpack


def package_of(source):
    need("dpkg-buildpackage", "dh")
    sh("dpkg-buildpackage", "--no-sign", "--build=binary", cwd=source)
    package, = source.parent.glob("gpuaffinity_*.deb")
    return package


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    return package_of(unpack(tmp_path_factory.mktemp("deb")))


@pytest.fixture
def purged_afterwards():
    if os.geteuid() or not subprocess.run(["dpkg", "--status", "gpuaffinity"], capture_output=True).returncode:
        pytest.skip("this needs root, on a machine where the package is not installed")
    yield
    Path("/etc/gpuaffinity.conf.d/upgrade-test.conf").unlink(missing_ok=True)
    sh("dpkg", "--purge", "gpuaffinity", cwd="/")
    assert list(Path("/etc").glob("gpuaffinity*")) == []


@pytest.fixture
def installed(deb, purged_afterwards):
    sh("dpkg", "--install", deb, cwd="/")


def test_an_upgrade_keeps_the_sites_files_and_its_choice_to_preload(node, deb, purged_afterwards):
    need("modulecmd")
    for preloads in ([], ["libgpuaffinity.so"]):
        sh("dpkg", "--install", "--force-confold", deb, cwd="/")
        Path("/etc/gpuaffinity.conf").write_text("map = 2\n")
        Path("/etc/gpuaffinity.conf.d/upgrade-test.conf").write_text("export = SITE=kept\n")
        if preloads:
            Path("/etc/gpuaffinity.preload").touch()
        sh("dpkg", "--install", "--force-confold", deb, cwd="/")
        assert after_module_load(node, "/usr") == ["gpuaffinity/0.6.0", *preloads, "2", "kept"]


def test_lintian_finds_no_error(deb):
    need("lintian")
    assert "hardening" not in sh("lintian", "--fail-on", "error", "--display-info", deb, cwd="/")


def test_the_main_job_and_mps_from_the_installed_package(node, build, mpi, installed):
    node.env.update(LD_PRELOAD="libgpuaffinity.so", TMPDIR=node.directory)
    node.launch(mpi, 4, build.probe(mpi), "init", "work").silent()
    node.expect("0 1 2 3", mpi)
    node.forget()
    node.env.update(PATH=f"{MPS_CONTROL.parent}:{node.env['PATH']}", SIM_GPUS=2)
    node.run(mpi.mpirun, "-n", 4, build.probe(mpi), "init", "work",
             **settings(mps="auto", report="json", report_file="job.json")).silent()
    assert node.gpus("client", mpi) and node.gpus("daemon") == "0+1"
    summary, = node.run("/usr/bin/gpuaffinity", "summary", "--json", "job.json").ok().reports
    assert (summary["ranks"], summary["findings"]) == (4, [])
    assert "ok     locality" in node.run("/usr/bin/gpuaffinity", "doctor").ok().out


def test_the_rpm_holds_a_tree_that_works(node, tmp_path):
    need("rpmbuild", "rpm2archive")
    make("dist", f"BUILD={tmp_path}", cwd=unpack(tmp_path))
    # On Debian, rpm's database does not know the packages that the build needs.
    sh("rpmbuild", "-tb", "--nodeps", "--define", f"_topdir {tmp_path}/top", "--define", f"_dbpath {tmp_path}/db",
       *tmp_path.glob("*.tar.gz"), cwd=tmp_path)
    package, = tmp_path.glob("top/RPMS/*/gpuaffinity-[0-9]*.rpm")
    sh("sh", "-c", 'rpm2archive - <"$0" | tar -xz', package, cwd=tmp_path)
    result = node.run("usr/bin/gpuaffinity", "run", "--method=mask", "printenv", "CUDA_VISIBLE_DEVICES",
                      MPI_LOCALRANKID=2, LD_PRELOAD=None)
    assert result.ok().lines == ["2"] and (tmp_path / "etc/gpuaffinity.conf").exists()
