"""The command's help, completion and mistakes."""
import os

import pytest
from harness import BUILD, ROOT, need


@pytest.mark.parametrize("argv, status, words", [
    ([], 125, ["run, devices, plan, doctor, summary, selftest, status or tune"]),
    (["mpirun"], 125, ["'mpirun' is no subcommand"]),
    (["run"], 125, ["needs a command"]),
    (["run", "--polcy", "block", "true"], 125, ["--polcy", "--policy"]),
    (["run", "--gpus", "2", "true"], 125, ["'--gpus' is no flag"]),
    (["summary", "--by", "user", "--by=month", "-"], 125, ["--by is given twice"]),
    (["run", "--map"], 125, ["--map needs a value"]),
    (["run", "--policy", "blok", "touch", "started"], 125, ["--policy", "'blok'", "first-free"]),
    (["run", "--report", "jsn", "true"], 125, ["'jsn'", "json"]),
    (["run", "--config", "absent", "mpirun", "touch", "started"], 125, ["--config", "absent"]),
    (["run", "no-such-program"], 127, ["no-such-program", "PATH"]),
    (["run", "./crlf"], 127, ["CRLF"]),
    (["run", "./plain"], 126, ["Permission denied"]),
    (["plan"], 125, ["-n 8"]),
    (["plan", "-n", "0"], 125, ["1 to 65536"]),
    (["plan", "-n", "2", "--map", "9"], 125, ["no GPU 9"]),
    (["plan", "-n", "2", "--json=no"], 125, ["takes no value"]),
    (["devices", "extra"], 125, ["unexpected argument"]),
], ids=str)
def test_mistakes(node, argv, status, words):
    node.write("plain", "true")
    node.write("crlf", "#!/bin/sh\r\n", 0o755)
    result = node.command(*argv)
    assert (result.status, result.out) == (status, "")
    assert all(word in result.messages[0] for word in words), result.err
    assert not (node.directory / "started").exists()


def test_help_and_version(node):
    assert node.command("--version").ok().out.startswith("gpuaffinity 0.")
    assert "gpuaffinity run mpirun -n 8 ./app" in node.command("--help").ok().out
    assert "(null)" not in node.command("--help").out  # as for a setting with no line in help.c
    assert "--topology" in node.command("plan", "--help").out
    assert "--topology" not in node.command("run", "-h").out


@pytest.mark.parametrize("line, expected", [
    ("pl", "plan"), ("tu", "tune"), ("tune --pr", "--prepare"), ("plan --to", "--topology"),
    ("run --cpu", "--cpu-export --cpu-ranks --cpus"),
    ("run --policy ''", "local-rank block first-free nearest"), ("run --cpus = ne", "near"), ("run --map ''", ""),
])
def test_completion(node, line, expected):
    need("bash")
    script = (f'. "{ROOT}/conf/completion/gpuaffinity"; COMP_WORDS=(gpuaffinity {line}); '
              'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _gpuaffinity gpuaffinity; echo "${COMPREPLY[@]}"')
    assert node.run("bash", "-c", script, PATH=f"{BUILD}:{os.environ['PATH']}").ok().out == expected + "\n"


@pytest.mark.parametrize("name", ["run", "devices", "plan", "doctor", "summary", "tune"])
def test_help_fits_a_screen_and_leads_with_examples(node, name):
    lines = node.command(name, "--help").ok().lines
    assert lines[0] == "Examples:" and len(lines) <= 24 and max(map(len, lines)) <= 80
