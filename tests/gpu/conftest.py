import pytest
from harness import Node, need, real_gpu_count


@pytest.fixture
def node(tmp_path):
    """This machine as it is, with no stand-ins."""
    if not real_gpu_count():
        pytest.skip("no real GPU")
    need("nvcc", "nvidia-smi")
    node = Node(tmp_path, simulated=False)
    yield node
    node.close()


@pytest.fixture
def python_with(node, mpi):
    """The Python that has mpi4py for this MPI, and a framework."""
    def find(framework):
        python = mpi.python_with_mpi4py() or pytest.skip("mpi4py is not installed for this MPI")
        if node.run(python, "-c", f"import importlib.util as u; assert u.find_spec('{framework}')").status:
            pytest.skip(f"{framework} is not installed")
        return python
    return find
