"""gpuaffinity devices."""
import socket

import pytest


def test_devices(node):
    node.env.update(SIM_MIG="1=1", SIM_PROHIBITED=2, SIM_EXCLUSIVE=3, CUDA_VISIBLE_DEVICES="1,2,3")
    answer, = node.command("devices", "--json").ok().reports
    assert (answer["host"], answer["reason"]) == (socket.gethostname(), None)
    assert [(gpu["index"], gpu["memory_mib"], gpu["compute_mode"], gpu["mig"], gpu["usable"])
            for gpu in answer["gpus"]] == [
        (0, 81920, "default", "off", False), (1, None, "default", "on", False),
        (1, 10240, "default", "instance", True), (2, 81920, "prohibited", "off", False),
        (3, 81920, "exclusive", "off", True)]
    text = node.command("devices").ok().out
    assert "GPU 0  Simulated GPU, 81920 MiB: not usable, outside CUDA_VISIBLE_DEVICES" in text
    assert f"{answer['gpus'][4]['uuid']}  0000:4a:00.0" in text
    assert node.events("init") == []


def test_devices_without_nvml_asks_the_driver_and_makes_no_context(node):
    assert len(node.command("devices", "--json", SIM_FAIL="nvmlInit_v2=12").ok().reports[0]["gpus"]) == 4
    assert node.events("context") == []


@pytest.mark.parametrize("variables, why", [
    ({"SIM_STUB": 1}, "stub"), ({"SIM_GPUS": 0}, "finds no GPU"), ({"CUDA_VISIBLE_DEVICES": ""}, "names no GPU"),
    ({"SIM_PROHIBITED": "0,1,2,3"}, "prohibited")])
def test_devices_says_why_there_is_none(node, variables, why):
    out = " ".join(node.command("devices", **variables).warned(times=0).out.split())
    assert "has no CUDA device" in out and why in out
