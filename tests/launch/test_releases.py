"""Every build against every release: old files load, and old statuses and fields keep their values."""
import json

import pytest
from harness import ROOT, need_locality
from released_jobs import RELEASES, repeat

PINNED = [pytest.param(path.parent, job, id=f"{path.parent.name}: {job['job'][-70:]}")
          for path in sorted(RELEASES.glob("*/jobs.jsonl")) for job in map(json.loads, path.read_text().splitlines())]


def old_fields(new, old):
    """`new` without the fields that were added since."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: old_fields(value, old[name]) for name, value in new.items() if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(old_fields, new, old))
    return new


def test_there_are_pinned_jobs():
    assert {pinned.values[0].name for pinned in PINNED} == {"a8f142b", "aea4d90", "872a351"} and len(PINNED) > 300


@pytest.mark.parametrize("release, pinned", PINNED)
def test_a_released_job_gives_what_it_gave(node, build, release, pinned):
    need_locality()
    assert old_fields(repeat(node, build, release, pinned["job"]), pinned) == pinned


def test_the_packages_have_the_commands_version(node):
    version = node.command("--version").out.split()[1]
    assert (ROOT / "debian/changelog").read_text().startswith(f"gpuaffinity ({version})")
    assert f"Version:        {version}\n" in (ROOT / "rpm/gpuaffinity.spec").read_text()
    assert f'"version":"{version}"' not in (RELEASES / "872a351/reports/good.json").read_text()
