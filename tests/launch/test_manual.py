"""The manual, typed as it stands, and its links."""
import re

import pytest
from harness import ROOT, need, need_locality, only_for, only_system_mpich, only_system_open_mpi
from manual import FIGURES, follow, steps_in, tasks_for, type_in


@only_system_mpich
@pytest.mark.parametrize("task", tasks_for("simulated"))
def test_a_task_prints_what_the_page_shows(node, mpi, with_summary, task):
    need("parallel", "modulecmd", "python3")
    need_locality()
    follow(node, mpi, task)


@only_system_open_mpi
@pytest.mark.parametrize("task", tasks_for("simulated", "mpirun"))
def test_the_same_under_open_mpi(node, mpi, with_summary, task):
    test_a_task_prints_what_the_page_shows(node, mpi, with_summary, task)


@only_for(lambda mpi: not mpi.prefix)  # the others bring a compiler that does not find the system's Jansson
def test_the_readme_from_its_first_line_to_its_last(node, build, mpi, built_source, with_summary, with_mps_control):
    """The reader brings a program that picks device 0, and types `status` while that runs."""
    need("parallel", "python3")
    node.use(mpi)
    node.env["LD_PRELOAD"] = None
    program = node.write("bin/app", build.probe(mpi).read_bytes(), 0o755)
    node.script(built_source / "app",
                f"exec {program} init set=0 work barrier 'system=touch up; until [ -e end ]; do sleep 0.1; done'")
    node.write(built_source / "train.py", f"import os; os.execl('{build.probe()}', 'train', 'work')")
    node.write(built_source / "a.yaml", "")
    steps = [(command, re.sub(FIGURES, "...", shown)) for command, shown in steps_in((ROOT / "README.md").read_text())]
    type_in(node, steps, f"""cd {built_source}
        gpuaffinity() (
            until [ $1 != status -o -e up ]; do sleep 0.1; done
            [ $1 != tune ] || SIM_RECORD=$(mktemp -dp .) # since the number of its trials varies
            command gpuaffinity "$@")
        wait() {{ touch end; builtin wait; }}""")
    gpus = node.gpus("work").split()
    assert [sorted(gpus[:4]), sorted(gpus[4:8]), len(gpus), len(node.events("client"))] == [list("0123")] * 2 + [17, 9]


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], page
