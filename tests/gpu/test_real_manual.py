"""The manual's tasks that need NVIDIA's tools."""
import os

import pytest
from harness import need
from manual import follow, tasks_for


@pytest.mark.parametrize("task", tasks_for("gpu"))
def test_a_task_prints_what_the_page_shows(node, mpi, task):
    need("ncu")
    node.env["CUDA_HOME"] = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    follow(node, mpi, task)
