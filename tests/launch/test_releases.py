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


def with_objects(job, change):
    return {**job, "objects": list(map(change, job["objects"]))}


def without_list(each):
    return {name: value for name, value in each.items() if name not in ("method", "visible")}


def without_needless_list(each):
    """A list of all GPUs in their order says no more than the lack of one."""
    is_needless = each.get("method") == "select" and each["visible"] in ("0,1,2,3", "0,1,2,3,4,5,6,7")
    return {**each, "visible": None} if is_needless else each


@pytest.mark.parametrize("release, pinned", PINNED)
def test_a_released_job_gives_what_it_gave(node, build, release, pinned):
    need_locality()
    now = old_fields(repeat(node, build, release, pinned["job"]), pinned)
    assert with_objects(now, without_list) == with_objects(pinned, without_list)
    if any(new.get("method") != old.get("method") for new, old in zip(now["objects"], pinned["objects"])):
        # The changelog's step to hide GPUs as before.
        node.write(".config/gpuaffinity.conf", "method = mask\n[program lmp]\nmethod = select\n")
        now = old_fields(repeat(node, build, release, pinned["job"]), pinned)
    assert with_objects(now, without_needless_list) == with_objects(pinned, without_needless_list)


def test_the_packages_have_the_commands_version(node):
    version = node.command("--version").out.split()[1]
    assert (ROOT / "debian/changelog").read_text().startswith(f"gpuaffinity ({version})")
    assert f"Version:        {version}\n" in (ROOT / "rpm/gpuaffinity.spec").read_text()
    assert f'"version":"{version}"' not in (RELEASES / "eba7896/reports/good.json").read_text()
