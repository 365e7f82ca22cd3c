"""Takes cures out of real output, and applies them as a user would."""
import re

LEAVE_OUT = r"(?:, and leave out ((?:(?:--[a-z-]+|GPUAFFINITY_\w+)(?:,\s+|\s+and\s+)?)+))?"
IN_A_WARNING = re.compile(rf"put the lines (.*?) at the end of (\S+?){LEAVE_OUT}(?: \(an error.*)?$", re.M)
IN_A_BLOCK = re.compile(rf"put these lines at the end of (\S+?){LEAVE_OUT}:\n((?:    .*\n)+)".replace("    ", "\0")
                        .replace(" ", r"\s+").replace("\0", "    "))
TUNE_LINE = "gpuaffinity tune mpirun -n {ranks} ..."


def cures_in(text):
    """For each cure: its lines, its file, and the flags and variables that must go."""
    found = [(re.findall(r"'(.*?)'", lines), file, names) for lines, file, names in IN_A_WARNING.findall(text)]
    found += [(lines.splitlines(), file, names) for file, names, lines in IN_A_BLOCK.findall(text)]
    return [(lines, file, re.findall(r"--[a-z-]+|GPUAFFINITY_\w+", names)) for lines, file, names in found]


def paste(node, text, flags=None):
    """Follows each cure in the text, and returns the lines. `flags` is the job's dictionary of flags."""
    pasted = []
    for lines, file, obstacles in cures_in(text):
        path = node.directory / file.replace("~/", "")
        path.parent.mkdir(exist_ok=True)
        with open(path, "a") as config:
            config.write("\n" + "\n".join(lines) + "\n")
        for name in obstacles:
            (flags if name.startswith("--") else node.env).pop(name, None)
        pasted += [line.strip() for line in lines]
    assert pasted, f"there is no cure to paste in:\n{text}"
    return pasted


def undoes(pasted, text):
    """Whether a cure in the text gives a key of the pasted lines another value."""
    values = dict(line.split(" = ") for line in pasted if " = " in line)
    advised = [line.strip().split(" = ") for lines, _, _ in cures_in(text) for line in lines if " = " in line]
    return any(values.get(key, value) != value for key, value in advised)


def blocks_of(text):
    """Each finding's code, with its part of the output."""
    parts = re.findall(r"^(([a-z-]+)(?: \(\d+\)| on | in |:).*\n(?:  .*\n)*Cure: .*\n(?:  .*\n)*(?:To time .*\n)?)",
                       text, re.M)
    return {code: "".join(block for block, each in parts if each == code) for _, code in parts}
