"""The page of tasks, typed as it stands, and the manual's links."""
import re
import socket

import pytest
from harness import BUILD, MPS_CONTROL, ROOT, only_for, runtime_flags

TASKS = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", (ROOT / "docs/tasks.md").read_text(), re.M | re.S))


@only_for(lambda mpi: not mpi.prefix)
@pytest.mark.parametrize("task", TASKS)
def test_a_task_prints_what_the_page_shows(node, build, mpi, task):
    hello, static = ROOT / "samples/hello.c", runtime_flags("static")
    (node.directory / "app").symlink_to(build.program(hello, *static, name="app", mpi=mpi))
    (node.directory / "picky").symlink_to(build.program(hello, "-include", "picks_local_rank.h", *static,
                                                        f"-I{ROOT}/tests/programs", name="picky", mpi=mpi))
    everyone = "touch ready.$PPID; until [ $(ls ready.* | wc -l) = 8 ]; do sleep 0.02; done"
    node.script("serial", f"exec {build.probe()} work 'system={everyone}'")
    node.use(mpi)
    node.env.update(LD_PRELOAD=None, PATH=f"{BUILD}:{MPS_CONTROL.parent}:{node.env['PATH']}")
    steps = re.findall(r"^\$ (.*\n(?:> .*\n)*)((?:(?![$`]).*\n)*)", TASKS[task], re.M)
    assert steps
    for command, shown in steps:
        result = node.run("sh", "-c", command.replace("\n> ", "\n")).ok()
        printed = re.sub(rf"\b{re.escape(socket.gethostname())}\b", "node1", result.out + result.err)
        expected = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
        assert re.fullmatch(expected, " ".join(printed.split())), f"{command}{printed}"


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], page
