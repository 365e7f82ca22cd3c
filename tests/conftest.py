import os
import shutil

import pytest

pytest.register_assert_rewrite("harness")

import mpis  # noqa: E402
from harness import COMMAND, LIBRARY, MODULE, MPS_CONTROL, Builder, Node, made_once  # noqa: E402
from source_tree import make, unpack  # noqa: E402

MPIS = mpis.under_test()
NO_GPU = "no real GPU"


def pytest_generate_tests(metafunc):
    """A test that takes `mpi` runs for each MPI, but for those that lack what it is about."""
    if "mpi" not in metafunc.fixturenames:
        return
    applies = getattr(metafunc.function, "applies_to", lambda mpi: True)
    installed = {name: mpi for name, mpi in MPIS.items() if mpi}
    cases = [pytest.param(mpi, id=name, marks=pytest.mark.mpi) for name, mpi in installed.items() if applies(mpi)]
    if not installed:
        cases = [pytest.param(None, marks=pytest.mark.skip(reason="no MPI is installed"))]
    metafunc.parametrize("mpi", cases or [pytest.param(None, id="not-applicable")])


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if "not-applicable" not in item.name]


def pytest_sessionfinish(session):
    """In CI nothing may be skipped, except for want of a real GPU."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    skipped = [report for report in reporter.stats.get("skipped", [])
               if NO_GPU not in str(report.longrepr)]
    if skipped and os.environ.get("TEST_NO_SKIPS"):
        reporter.write_line("\nTEST_NO_SKIPS is set, and tests were skipped", red=True)
        session.exitstatus = 1


@pytest.fixture(scope="session")
def shared_directory(tmp_path_factory):
    """One for all the processes of this run of the tests."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def build(shared_directory):
    return Builder(shared_directory / "programs")


@pytest.fixture
def built_source(shared_directory, tmp_path_factory):
    """A copy of the unpacked tarball after `make`."""
    first = made_once(shared_directory / "source", lambda directory: make(cwd=unpack(directory)))
    source, = (path for path in first.iterdir() if path.is_dir())
    return shutil.copytree(source, tmp_path_factory.mktemp("built") / source.name, symlinks=True)


@pytest.fixture
def node(tmp_path):
    node = Node(tmp_path)
    yield node
    node.close()


@pytest.fixture
def with_mps_control(node):
    node.env.update(PATH=f"{MPS_CONTROL.parent}:{node.env['PATH']}", TMPDIR="/tmp")


@pytest.fixture
def with_summary():
    if not LIBRARY.with_name("libgpuaffinity-json.so").exists():
        pytest.skip("Jansson is not installed")


@pytest.fixture
def site(node):
    """Moves to an installation of the test's own, and returns a function that writes its site files."""
    for directory, path in (("lib", LIBRARY), ("lib", MODULE), ("bin", COMMAND)):
        (node.directory / directory).mkdir(exist_ok=True)
        if path.exists():
            shutil.copy(path, node.directory / directory)
    node.env["LD_PRELOAD"] = node.directory / "lib" / LIBRARY.name
    return lambda text, name="": node.write(f"etc/gpuaffinity.conf{name and '.d/'}{name}", text)
