"""The manual, typed as it stands, and its links."""
import re

import pytest
from harness import ROOT, need, need_locality, only_for, only_system_mpich
from manual import follow, tasks_for


@only_system_mpich
@pytest.mark.parametrize("task", tasks_for("simulated"))
def test_a_task_prints_what_the_page_shows(node, mpi, with_summary, task):
    need("parallel", "hyperfine", "modulecmd", "python3")
    need_locality()
    follow(node, mpi, task)


@only_for(lambda mpi: mpi.is_open_mpi and not mpi.prefix)
@pytest.mark.parametrize("task", tasks_for("simulated", "mpirun"))
def test_the_same_under_open_mpi(node, mpi, with_summary, task):
    test_a_task_prints_what_the_page_shows(node, mpi, with_summary, task)


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], page
