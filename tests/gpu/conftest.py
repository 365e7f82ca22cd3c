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
